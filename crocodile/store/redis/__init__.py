"""The Redis store, shared by any number of machines. `lua/keys.lua` has the map of its keys."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal

from msgspec import msgpack

from crocodile.model.changes import Amendment, Answer, Batch, Held, Pulse, Retention, Room
from crocodile.model.definition import Definition
from crocodile.model.records import (
    Event,
    IfExists,
    JobRecord,
    NewRun,
    Owner,
    Page,
    Query,
    RunDetails,
    RunRecord,
)
from crocodile.model.totals import HOUR, Total
from crocodile.store.fencing import fenced
from crocodile.store.protocol import Chunk, Listener, Ring
from crocodile.store.redis import batches, copying, enqueuing, reading, records, scripts, totals
from crocodile.store.redis.address import parse_address
from crocodile.store.redis.listener import Subscription
from crocodile.store.redis.pruning import Pruner
from crocodile.store.redis.server import Server
from crocodile.store.slicing import slices


class RedisStore:
    spans_machines = True

    def __init__(self, address: str, prefix: str = "crocodile", patience: float = 30.0) -> None:
        parsed = parse_address(address)
        self.location = parsed.location
        self._server = Server(parsed, prefix, patience)
        self._pruner = Pruner(self._server)

    def now(self) -> float:
        return self._server.clock.now()

    def close(self) -> None:
        self._server.close()

    def jobs(self, names: Collection[str] | None = None) -> dict[str, JobRecord]:
        return reading.jobs(self._server, names)

    def define(self, definitions: Sequence[Definition], author: str | None, now: float) -> None:
        for some in slices([records.definition_entry(job, author, now) for job in definitions], 1000):
            self._server.run(scripts.DEFINE, some)

    def pause(self, job: str, paused: bool, event: Event) -> None:
        self._server.run(scripts.PAUSE, job, paused, records.event_entry(event))

    def memos(self, prefix: str) -> dict[str, str]:
        return reading.memos(self._server, prefix)

    def swap_memo(self, name: str, expected: str | None, value: str | None) -> bool:
        return msgpack.decode(self._server.run(scripts.SWAP_MEMO, name, expected, value), type=bool)

    def enqueue(
        self, runs: Sequence[NewRun], now: float, if_exists: IfExists = "replace", room: Room | None = None
    ) -> list[int]:
        return enqueuing.enqueue(self._server, runs, now, if_exists, room)

    def get(self, run_ids: Sequence[int]) -> list[RunRecord]:
        return list(reading.runs(self._server, run_ids))

    def details(self, run_id: int) -> RunDetails:
        return next(reading.details(self._server, [run_id]))

    def search(self, query: Query) -> Page:
        return reading.search(self._server, query)

    def amend(self, amendments: Sequence[Amendment]) -> list[int]:
        entries = [(change, records.event_entry(change.event)) for change in amendments]
        return msgpack.decode(self._server.run(scripts.AMEND, entries), type=list[int])

    def record(self, event: Event) -> None:
        self._server.run(scripts.RECORD, records.event_entry(event))

    def job_events(self, job: str, limit: int) -> list[Event]:
        entries = self._server.ask("ZREVRANGEBYLEX", f"events:{job}", "+", "-", "LIMIT", 0, limit)
        return [records.decode_event(entry[records.REF_SIZE :]) for entry in entries]

    def totals(
        self, since: float, until: float, by: Literal["hour", "job"], job: str | None = None, step: int = HOUR
    ) -> list[Total]:
        return totals.read(self._server, since, until, by, job, step)

    def join(self, owner: Owner, jobs: Collection[str]) -> None:
        self._server.run(scripts.JOIN, owner.id, records.to_json(owner), list(jobs))

    def heartbeat(self, owner: Owner) -> Pulse:
        asked_at = self._server.clock.steady()
        owners, held, revision, time = self._server.run(scripts.HEARTBEAT, owner.id, records.to_json(owner))
        self._server.observe_time(asked_at, time)
        return Pulse(records.decode_owners(*owners), msgpack.decode(held, type=list[Held]), int(revision))

    def adopt(self, owner: str, dead: Owner) -> None:
        self._server.run(scripts.ADOPT, owner, dead.id, dead.seen_at)

    def leave(self, owner: str) -> None:
        self._server.run(scripts.LEAVE, owner)

    def owners(self) -> list[Owner]:
        return records.decode_owners(*self._server.run(scripts.OWNERS))

    def exchange(self, batch: Batch) -> Answer:
        return fenced(batch, partial(batches.exchange, self._server), self.get)

    def sync(self) -> None:
        """The server's own settings decide when it syncs."""

    def listen(self) -> Listener:
        return Subscription(self._server)

    def ring(self, ring: Ring) -> None:
        self._server.run(scripts.RING, ring)

    def prune(self, retention: Retention, now: float) -> bool:
        return self._pruner.step(retention, now)

    def dump(self) -> Iterator[Chunk]:
        return copying.dump(self._server)

    def restore(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            copying.restore(self._server, chunk)
