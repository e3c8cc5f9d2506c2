"""A pass over all jobs that removes old history, one bounded step at each call."""

from msgspec import msgpack

from crocodile.model.changes import Retention
from crocodile.model.records import RECEIPT_LIFE
from crocodile.model.totals import day_of
from crocodile.store.redis import reading, scripts, totals
from crocodile.store.redis.server import Server
from crocodile.store.slicing import AT_ONCE


class Pruner:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._position: tuple[list[str], list[float] | None] | None = None
        """The jobs that this pass has yet to finish, and how far it is in the first."""

    def step(self, retention: Retention, now: float) -> bool:
        server = self._server
        names, bookmark = self._position or (reading.job_names(server), None)
        done, bookmark = msgpack.decode(server.run(scripts.PRUNE_RUNS, names[:AT_ONCE], retention, bookmark))
        day = totals.stamp(day_of(retention.before))
        has_more = names[done:] or server.run(scripts.PRUNE_LEFTOVERS, retention.before, day, now - RECEIPT_LIFE)
        self._position = (names[done:], bookmark or None) if has_more else None
        return bool(has_more)
