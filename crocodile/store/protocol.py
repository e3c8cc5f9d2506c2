"""The seam between Crocodile and its stores. Each method is atomic, and none holds policy."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from crocodile.errors import StoreError
from crocodile.model.changes import Amendment, Answer, Batch, Pulse, Retention, Room
from crocodile.model.definition import Definition
from crocodile.model.records import Event, IfExists, JobRecord, NewRun, Owner, Page, Query, RunDetails, RunRecord
from crocodile.model.totals import HOUR, Total

Ring = Literal["work", "control"]
"""`work`: a run may be claimable. `control`: a definition, a cancellation or the set of owners changed."""


def check_format(location: str, stored: int, known: int) -> None:
    if stored != known:
        fix = "Upgrade Crocodile" if stored > known else "No release wrote that format, so start a new store"
        raise StoreError(f"{location} has format {stored}, and this Crocodile reads {known}. {fix}.")


class Listener(Protocol):
    """Rings are hints: one may be lost, and a supervisor looks for itself every few seconds."""

    def fileno(self) -> int:
        """Readable when there are rings to read."""

    def read(self) -> set[Ring]:
        """Does not block. Raises StoreUnavailable once the listener is broken; close it and make another."""

    def close(self) -> None: ...


class Chunk(Struct, frozen=True):
    """A part of all that a store holds, apart from its owners. Jobs come before their runs."""

    jobs: list[JobRecord] = []
    memos: dict[str, str] = {}
    runs: list[tuple[RunRecord, RunDetails]] = []
    job_events: list[Event] = []
    totals: list[Total] = []
    receipts: list[tuple[str, int, float]] = []
    """Each with its run's id and when it was seen."""


class Store(Protocol):
    """Safe across threads and forks. Every method may raise StoreError, or its passing kind, StoreUnavailable."""

    location: str
    """Fit to show: it holds no password."""
    spans_machines: bool

    def now(self) -> float:
        """The store's clock, never ahead of it. Cheap: no round trip as a rule."""

    def close(self) -> None: ...

    # Jobs

    def jobs(self, names: Collection[str] | None = None) -> dict[str, JobRecord]: ...

    def define(self, definitions: Sequence[Definition], author: str | None, now: float) -> None:
        """Adds jobs, or replaces their definitions and keeps all else. Changes the revision and rings `control`."""

    def pause(self, job: str, paused: bool, event: Event) -> None:
        """Rings `control`."""

    def memos(self, prefix: str) -> dict[str, str]:
        """Small named texts: dashboard edits, what alerts have said, the health of sources."""

    def swap_memo(self, name: str, expected: str | None, value: str | None) -> bool:
        """Compare and set; None is absence."""

    # Runs

    def enqueue(
        self, runs: Sequence[NewRun], now: float, if_exists: IfExists = "replace", room: Room | None = None
    ) -> list[int]:
        """Adds all the runs or none, rings `work`, and returns their ids.

        A run with the receipt of an earlier one gives that one's id. So does a run with the key of a pending run of
        its job that has never started; "replace" also sets that run's arguments, priority, times and stage, and
        "error" raises DuplicateKey. A job that is not defined raises UnknownJob.
        """

    def get(self, run_ids: Sequence[int]) -> list[RunRecord]:
        """Those that exist, in the order asked for."""

    def details(self, run_id: int) -> RunDetails: ...

    def search(self, query: Query) -> Page: ...

    def amend(self, amendments: Sequence[Amendment]) -> list[int]:
        """Returns the runs that were changed, each with its event recorded. Rings `control`."""

    def record(self, event: Event) -> None:
        """An event of a run that does not exist is dropped."""

    def job_events(self, job: str, limit: int) -> list[Event]:
        """Those with no run, newest first."""

    def totals(
        self, since: float, until: float, by: Literal["hour", "job"], job: str | None = None, step: int = HOUR
    ) -> list[Total]:
        """Of the hours that hold `since`, `until` and all between, summed over whichever `by` does not name.

        By "hour", each total is of a period of `step`, which is one of `PERIODS`.
        """

    # Supervisors

    def join(self, owner: Owner, jobs: Collection[str]) -> None:
        """Adds the owner, or replaces the jobs that it serves. Rings `control`."""

    def heartbeat(self, owner: Owner) -> Pulse:
        """Renews an owner that the store knows."""

    def adopt(self, owner: str, dead: Owner) -> None:
        """If `dead` has not been seen since: gives `owner` those of its running runs that `owner` serves.

        `dead` is evicted once it holds none.
        """

    def leave(self, owner: str) -> None:
        """Evicts the owner, unless it still holds runs for others to adopt. Rings `control`."""

    def owners(self) -> list[Owner]: ...

    def exchange(self, batch: Batch) -> Answer:
        """The hot path. Claiming a run that has never started also brings its job's `seen` up to date."""

    def sync(self) -> None:
        """Makes the finishes and events of exchanges survive a power cut. Apart, so that workers need not wait."""

    def listen(self) -> Listener: ...

    def ring(self, ring: Ring) -> None:
        """Tells every listener that was not made by this very store object."""

    def prune(self, retention: Retention, now: float) -> bool:
        """Removes a bounded number of old things. True when more may be left."""

    # Copying

    def dump(self) -> Iterator[Chunk]: ...

    def restore(self, chunks: Iterable[Chunk]) -> None:
        """Fills an empty store, keeping ids. No run in it is running."""
