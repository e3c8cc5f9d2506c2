"""Adding runs, by a short script when they are plain."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import msgpack, structs

from crocodile.errors import DuplicateKey, QueueFull, StoreError, UnknownJob
from crocodile.model.changes import Room
from crocodile.model.records import RECEIPT_LIFE, IfExists, NewRun
from crocodile.store.redis import scripts
from crocodile.store.redis.server import Server

_INBOX_RUNS, _INBOX_ARGUMENTS = 250, 10_000
_decode = msgpack.Decoder().decode


def enqueue(server: Server, runs: Sequence[NewRun], now: float, if_exists: IfExists, room: Room | None) -> list[int]:
    is_plain = runs and not (room or runs[0].key or runs[0].receipt or runs[0].stage == "skipped")
    if is_plain and len(runs) == 1 and len(runs[0].args) < _INBOX_ARGUMENTS:
        packed = server.run(scripts.DROP_OFF, runs[0], now)
    elif is_plain and _are_twins(runs):
        packed = server.run(scripts.ENQUEUE_TWINS, runs[0], now, [run.args for run in runs])
    else:
        limit = (room.queue, room.limit) if room else ()
        packed = server.run(scripts.ENQUEUE, runs, now, if_exists, now - RECEIPT_LIFE, *limit)
    match _decode(packed):
        case ["dropped", run_id, waiting]:
            if waiting >= _INBOX_RUNS:
                with suppress(StoreError):  # The run is stored, and any later script will file it.
                    server.run(scripts.SETTLE)
            return [run_id]
        case int(first):
            return list(range(first, first + len(runs)))
        case ["duplicate", key]:
            raise DuplicateKey(key)
        case ["full", queue]:
            raise QueueFull(queue)
        case ["unknown", job]:
            raise UnknownJob(f"{server.location} has no job {job!r}. If Redis has lost its data, try again.")
        case ids:
            return list(ids)


def _are_twins(runs: Sequence[NewRun]) -> bool:
    """Whether they differ only in their arguments."""
    first = structs.replace(runs[0])
    for run in runs:
        first.args = run.args
        if run != first:
            return False
    return True
