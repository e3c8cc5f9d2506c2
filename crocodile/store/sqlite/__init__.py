"""The SQLite store: one file in WAL mode, shared by the processes of one machine."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import structs

from crocodile.errors import StoreError, StoreUnavailable
from crocodile.model.changes import Amendment, Answer, Batch, Pulse, Retention, Room
from crocodile.model.definition import Definition
from crocodile.model.records import Event, IfExists, JobRecord, NewRun, Owner, Page, Query, RunDetails, RunRecord
from crocodile.model.totals import HOUR, Total
from crocodile.store.fencing import fenced
from crocodile.store.protocol import Chunk, Listener, Ring
from crocodile.store.sqlite import jobs, owners, pruning, reading, totals
from crocodile.store.sqlite.bell import Bell
from crocodile.store.sqlite.database import Database
from crocodile.store.sqlite.exchange import exchange
from crocodile.store.sqlite.finishing import Stale
from crocodile.store.sqlite.runs import INBOX_SIZE, amend, empty_inbox, enqueue, enqueue_one, fits_inbox, record


class SqliteStore:
    spans_machines = False

    def __init__(self, path: str, fsync: bool = True, patience: float = 30.0) -> None:
        self.location = path
        self._db = Database(path, fsync, patience)
        self._bell = Bell(f"{path}-wake")
        self._unsynced: dict[tuple[str, int], Answer] = {}
        self._owes_sync = False

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        with self._db.lock:
            self._db.disconnect()

    def jobs(self, names: Collection[str] | None = None) -> dict[str, JobRecord]:
        return self._db.read(jobs.read, names)

    def define(self, definitions: Sequence[Definition], author: str | None, now: float) -> None:
        self._db.write(jobs.define, definitions, author, now)
        self.ring("control")

    def pause(self, job: str, paused: bool, event: Event) -> None:
        self._db.write(jobs.pause, job, paused, event)
        self.ring("control")

    def memos(self, prefix: str) -> dict[str, str]:
        return self._db.read(jobs.memos, prefix)

    def swap_memo(self, name: str, expected: str | None, value: str | None) -> bool:
        return self._db.write(jobs.swap_memo, name, expected, value)

    def enqueue(
        self, runs: Sequence[NewRun], now: float, if_exists: IfExists = "replace", room: Room | None = None
    ) -> list[int]:
        if len(runs) == 1 and room is None and fits_inbox(runs[0]):
            ids = [self._db.write_statement_unsynced(enqueue_one, runs[0], now)]
            if ids[0] % INBOX_SIZE == 0:
                with suppress(StoreError):  # The run is stored, so the caller must not hear of a failure.
                    self._db.write_unsynced(empty_inbox)
        else:
            ids = self._db.write_unsynced(enqueue, runs, now, if_exists, room)
        self._bell.ring("work")  # The run may start while it is being synced.
        self._db.sync()
        return ids

    def get(self, run_ids: Sequence[int]) -> list[RunRecord]:
        return self._db.read(reading.get, run_ids)

    def details(self, run_id: int) -> RunDetails:
        return self._db.read(reading.details, run_id)

    def search(self, query: Query) -> Page:
        return self._db.read(reading.search, query)

    def amend(self, amendments: Sequence[Amendment]) -> list[int]:
        changed = self._db.write(amend, amendments)
        self.ring("control")
        return changed

    def record(self, event: Event) -> None:
        self._db.write(record, event)

    def job_events(self, job: str, limit: int) -> list[Event]:
        return self._db.read(reading.job_events, job, limit)

    def totals(
        self, since: float, until: float, by: Literal["hour", "job"], job: str | None = None, step: int = HOUR
    ) -> list[Total]:
        return self._db.read(totals.read, since, until, by, job, step)

    def join(self, owner: Owner, jobs: Collection[str]) -> None:
        self._db.write_unsynced(owners.join, owner, jobs, self.now())
        self.ring("control")

    def heartbeat(self, owner: Owner) -> Pulse:
        return self._db.write_unsynced(owners.heartbeat, owner, self.now())

    def adopt(self, owner: str, dead: Owner) -> None:
        self._db.write(owners.adopt, owner, dead)

    def leave(self, owner: str) -> None:
        self._db.write_unsynced(owners.leave, owner)
        self.ring("control")

    def owners(self) -> list[Owner]:
        return self._db.read(owners.read)

    def exchange(self, batch: Batch) -> Answer:
        # A batch that raised was rolled back, unless it was the sync that failed.
        key = (batch.owner, batch.serial)
        if key not in self._unsynced:
            self._unsynced[key] = fenced(batch, self._apply, self.get)
        # If a power cut takes mere claims, their runs are simply ready again.
        self._owes_sync |= bool(batch.finishes or batch.advances or batch.releases or batch.events)
        if batch.advances or batch.releases:
            self.sync()
        return self._unsynced.pop(key)

    def _apply(self, batch: Batch, refused: list[int]) -> Answer | None:
        try:
            return structs.replace(self._db.write_unsynced(exchange, batch), refused=refused)
        except Stale:
            return None

    def sync(self) -> None:
        if self._owes_sync:
            self._db.sync()
            self._owes_sync = False

    def listen(self) -> Listener:
        try:
            return self._bell.listen()
        except OSError as error:
            raise StoreUnavailable(f"Cannot listen beside {self.location}: {error}.") from None

    def ring(self, ring: Ring) -> None:
        self._bell.ring(ring)

    def prune(self, retention: Retention, now: float) -> bool:
        return self._db.write_unsynced(pruning.prune, retention, now)

    def dump(self) -> Iterator[Chunk]:
        from crocodile.store.sqlite import copying

        return copying.dump(self._db)

    def restore(self, chunks: Iterable[Chunk]) -> None:
        from crocodile.store.sqlite import copying

        for chunk in chunks:
            self._db.write(copying.restore, chunk)
