"""Reading the histograms that totals.lua keeps."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Literal

from crocodile.model.durations import DAY
from crocodile.model.totals import HOUR, Total, hour_of, stretches
from crocodile.store.redis import reading, records, scripts
from crocodile.store.redis.server import Server
from crocodile.store.slicing import slices

_MOST_GUESSED = 400
"""Of one job's keys, this many are asked for without looking at which exist."""
_END_OF_TIME = 10**11
_Place = tuple[int | None, str | None]


def stamp(start: float) -> str:
    return f"{int(min(max(start, 0), _END_OF_TIME)):012d}"


def file_new(server: Server) -> None:
    """It stops when it has filed as many as there were, since busy supervisors may add more for ever."""
    for _ in range(server.run(scripts.FILE_TOTALS)):
        server.run(scripts.FILE_TOTALS)


def read(
    server: Server, since: float, until: float, by: Literal["hour", "job"], job: str | None, step: int
) -> list[Total]:
    file_new(server)
    parts = stretches(hour_of(since), hour_of(until) + HOUR, step if by == "hour" else DAY)
    # The totals of all jobs together are those of a job with no name.
    keys = [key for part in parts for key in _keys(server, *part, "" if job is None and by == "hour" else job)]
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
    file_new(server)
    for keys in slices(_keys(server, HOUR, 0, _END_OF_TIME, None)):
        yield [
            _sum(_read_key(key), field, [packed])
            for key, fields in reading.hashes(server, keys)
            for field, packed in records.pairs(fields)
        ]


def _keys(server: Server, length: int, start: int, end: int, job: str | None) -> list[str]:
    if job is not None and end - start <= _MOST_GUESSED * length:
        return [f"totals:{length}:{stamp(at)}:{job}" for at in range(max(start, 0), end, length)]
    low, high = f"[{length}:{stamp(start)}".encode(), f"({length}:{stamp(end)}".encode()
    keys = (f"totals:{name.decode()}" for name in chain(*reading.members(server, "totals", low, high)))
    return [key for key in keys if (not key.endswith(":") if job is None else key.endswith(f":{job}"))]


def _read_key(key: str) -> tuple[int, str]:
    *_, start, job = key.split(":", 3)
    return int(start), job


def _sum(place: _Place, field: bytes, packed: list[bytes]) -> Total:
    kind, bucket = field.decode().split(":")
    numbers = struct.unpack(f">{2 * len(packed)}d", b"".join(packed))
    return Total(*place, kind, int(bucket), int(sum(numbers[::2])), sum(numbers[1::2]))
