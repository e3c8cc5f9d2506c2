"""Looking things up, a slice at a time, so that no one command keeps the server for long."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from crocodile.model.records import TEXT_SCAN, JobRecord, Page, Query, RunDetails, RunRecord
from crocodile.store.redis import records, scripts
from crocodile.store.redis.scripts import Script
from crocodile.store.redis.server import Server
from crocodile.store.slicing import AT_ONCE, slices

T = TypeVar("T")

_PLACES_AT_ONCE = TEXT_SCAN + 1


def job_names(server: Server) -> list[str]:
    return sorted(name.decode() for name in server.ask("HKEYS", "births"))


def members(server: Server, index: str, low: bytes = b"-", high: bytes = b"+") -> Iterator[list[bytes]]:
    while page := server.ask("ZRANGEBYLEX", index, low, high, "LIMIT", 0, 1000):
        yield page
        low = b"(" + page[-1]


def scan(server: Server, key: str, pattern: str = "*") -> Iterator[tuple[bytes, bytes]]:
    """A hash's fields, some perhaps twice."""
    cursor = None
    while cursor != b"0":
        cursor, fields = server.ask("HSCAN", key, cursor or 0, "MATCH", pattern, "COUNT", 1000)
        yield from records.pairs(fields)


def _replies(server: Server, script: Script, items: Sequence[T]) -> Iterator[tuple[T, Any]]:
    """For a script that answers for as many items as fit in one reply."""
    done = 0
    while asked := items[done : done + AT_ONCE]:
        replies = server.run(script, asked)
        yield from zip(asked, replies, strict=False)
        done += len(replies)


def jobs(server: Server, names: Collection[str] | None) -> dict[str, JobRecord]:
    found = {}
    for some in slices(job_names(server) if names is None else list(names)):
        (definitions, births, states), served = server.run(scripts.READ_JOBS, some)
        for at, name in enumerate(some):
            if states[at]:
                owners = sorted(owner.decode() for owner, serves in served if serves[at])
                found[name] = records.decode_job(definitions[at], births[at], states[at], owners)
    return found


def memos(server: Server, prefix: str) -> dict[str, str]:
    pattern = "".join(f"\\{letter}" if letter in "\\*?[]" else letter for letter in prefix) + "*"
    return {name.decode(): value.decode() for name, value in scan(server, "memos", pattern)}


def runs(server: Server, run_ids: Sequence[int]) -> Iterator[RunRecord]:
    possible = [run_id for run_id in run_ids if 0 < run_id <= records.LAST_ID]
    for run_id, (packed, args) in _replies(server, scripts.GET, possible):
        if packed:
            yield records.decode_run(run_id, packed, args)


def hashes(server: Server, keys: Sequence[str]) -> Iterator[tuple[str, list[bytes]]]:
    """Each key, with its fields and values in turn."""
    return _replies(server, scripts.HASHES, keys)


def details(server: Server, run_ids: Sequence[int]) -> Iterator[RunDetails]:
    replies = hashes(server, [f"details:{run_id}" for run_id in run_ids])
    return (records.decode_details(run_id, fields) for run_id, (_, fields) in zip(run_ids, replies, strict=True))


def search(server: Server, query: Query) -> Page:
    count = max(TEXT_SCAN, query.limit) if query.text else query.limit
    places = _newest(server, query, count + 1)
    more = places[count - 1] if len(places) > count else None
    # A run may have moved on since the index was read.
    found = (run for run in runs(server, [run_id for _, run_id in places[:count]]) if run.stage in query.stages)
    if not query.text:
        return Page(list(found), more)
    text = query.text.encode().lower()
    matching = (run for run in found if any(text in part.encode().lower() for part in (run.args, run.error or "")))
    page = list(islice(matching, query.limit))
    return Page(page, (page[-1].due_at, page[-1].id) if len(page) == query.limit else more)


def _newest(server: Server, query: Query, count: int) -> list[tuple[float, int]]:
    start = min(query.before or (math.inf, 0), (math.inf if query.until is None else query.until, records.LAST_ID))
    stages, since = list(set(query.stages)), query.since or 0.0
    best: list[tuple[float, int]] = []
    for names in slices(job_names(server) if query.jobs is None else list(set(query.jobs))):
        before = (start[0], max(0, min(start[1], records.LAST_ID)))
        for taken in range(0, count, _PLACES_AT_ONCE):
            asked = min(count - taken, _PLACES_AT_ONCE)
            places = server.run(scripts.SEARCH, names, stages, query.key, since, before, asked)
            best += map(records.read_place, places)
            if len(places) < asked:
                break
            before = best[-1]
        best = sorted(best, reverse=True)[:count]
        if len(best) == count:
            since = best[-1][0]
    return best
