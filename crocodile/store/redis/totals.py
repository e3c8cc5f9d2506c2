"""Reading the histograms that totals.lua keeps."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Literal

from crocodile.model.durations import DAY
from crocodile.model.totals import HOUR, Total, hour_of, stretches
from crocodile.store.redis import reading, records
from crocodile.store.redis.server import Server

_OF_LENGTH = {HOUR: "hourly", DAY: "daily"}
_Place = tuple[int | None, str | None]


def stamp(start: float) -> str:
    return f"{int(min(max(start, 0), 1e11)):012d}"


def read(
    server: Server, since: float, until: float, by: Literal["hour", "job"], job: str | None, step: int
) -> list[Total]:
    parts = stretches(since, until) if by == "job" else [(HOUR, hour_of(since), hour_of(until) + HOUR)]
    # The totals of all jobs together are those of a job with no name.
    wanted = "" if job is None and by == "hour" else job
    keys = [key for part in parts for key in _keys(server, *part, wanted)]
    places: dict[_Place, dict[bytes, list[bytes]]] = defaultdict(lambda: defaultdict(list))
    for key, fields in reading.hashes(server, keys):
        start, name = _read_key(key)
        histogram = places[(start // step * step, None) if by == "hour" else (None, name)]
        for field, packed in records.pairs(fields):
            histogram[field].append(packed)
    found = [_sum(place, *field) for place, histogram in places.items() for field in histogram.items()]
    return sorted(found, key=lambda total: (total.hour or 0, total.job or "", total.kind, total.bucket))


def dump(server: Server) -> Iterator[list[Total]]:
    """Those of each job and hour, from which the others follow."""
    for page in reading.members(server, "totals", b"[hourly:"):
        keys = [key.decode() for key in page if not key.endswith(b":")]
        yield [
            _sum(_read_key(key), field, [packed])
            for key, fields in reading.hashes(server, keys)
            for field, packed in records.pairs(fields)
        ]


def _keys(server: Server, length: int, start: int, end: int, job: str | None) -> list[str]:
    kind = _OF_LENGTH[length]
    low, high = f"[{kind}:{stamp(start)}".encode(), f"({kind}:{stamp(end)}".encode()
    if job is None:
        return [key.decode() for key in chain(*reading.members(server, "totals", low, high)) if not key.endswith(b":")]
    if not (first := server.ask("ZRANGEBYLEX", "totals", low, high, "LIMIT", 0, 1)):
        return []
    last = server.ask("ZREVRANGEBYLEX", "totals", high, low, "LIMIT", 0, 1) or first
    start, end = (_read_key(key.decode())[0] for key in (*first, *last))
    return [f"{kind}:{stamp(at)}:{job}" for at in range(start, end + 1, length)]


def _read_key(key: str) -> tuple[int, str]:
    _, start, job = key.split(":", 2)
    return int(start), job


def _sum(place: _Place, field: bytes, packed: list[bytes]) -> Total:
    kind, bucket = field.decode().split(":")
    numbers = struct.unpack(f">{2 * len(packed)}d", b"".join(packed))
    return Total(*place, kind, int(bucket), int(sum(numbers[::2])), sum(numbers[1::2]))
