"""What policy asks a store to do, and what the store answers."""

from msgspec import Struct

from crocodile.model.records import Attempt, Claim, Event, NewRun, Output, Owner, Stage
from crocodile.model.schedule import Cursor


class Finish(Struct, gc=False):
    """The end of an attempt. Refused unless the run is still running under this owner with these `starts`.

    A run that is `cancelling` and would be pending again becomes cancelled instead.
    """

    run_id: int
    job: str
    starts: int
    stage: Stage
    attempt: int
    ready_at: float
    started_at: float | None
    finished_at: float
    wait: float | None = None
    cpu: float | None = None
    memory: int | None = None
    result: str | None = None
    reason: str | None = None
    error: str | None = None
    solo: bool = False
    record: Attempt | None = None
    """Kept with the run when the attempt did not succeed."""


class Progress(Struct, frozen=True):
    run_id: int
    starts: int
    done: float
    total: float


class Advance(Struct, gc=False):
    """Moves a job's cursor, if it still is `expected`, and adds `runs` in the same step.

    A pending run of a paused job is stored as skipped, with reason `PAUSED`. So is one with no room, with reason
    `OVERLAP`: there is room while the job's running runs and its waiting ones (pending, never started, of origin
    "slot" or "after") number fewer than `room`. With `early`, a lack of room refuses the whole advance instead.
    """

    job: str
    expected: Cursor | None
    cursor: Cursor
    runs: list[NewRun] = []
    room: int | None = None
    early: bool = False


PAUSED = "the job was paused"
OVERLAP = "the previous run had not finished"


class Release(Struct, frozen=True):
    """If the job's `seen` still is `expected`: makes its earliest blocked run that is due ready.

    With no such run and none waiting, adds `run` if there is one. When either happened, `seen` is set.
    """

    job: str
    expected: dict[str, int]
    seen: dict[str, int]
    run: NewRun | None


class Want(Struct, frozen=True):
    """Room for `count` runs. Queues are asked in turn for `share` runs each, round after round, until none gives any.

    A queue gives the runs of highest priority, then earliest `ready_at`, then lowest id, among the jobs that the
    owner serves, that are not paused, and that are within their `concurrency` and `rate_limit`.
    """

    queues: tuple[str, ...]
    count: int
    share: int


class Batch(Struct):
    """All that a supervisor has for the store. It is applied in the order of these fields.

    A store may split a very large one into several atomic steps, each of which takes effect once.
    """

    owner: str
    serial: int
    """Grows with each batch. A batch that got no answer is sent again unchanged, and takes effect once."""
    now: float
    horizon: float
    """Delayed and retrying runs become ready if their `ready_at` is no later than this."""
    outputs: list[Output] = []
    progress: list[Progress] = []
    """Outputs and progress are fenced as a finish is."""
    events: list[Event] = []
    finishes: list[Finish] = []
    advances: list[Advance] = []
    releases: list[Release] = []
    take: int | None = None
    """Claims this pending run now, whatever its time, dependencies or pause, if its job's limits allow."""
    wants: list[Want] = []


class Answer(Struct):
    refused: list[int] = []
    """Runs whose finish was fenced off."""
    cursors: dict[str, Cursor | None] = {}
    """The stored cursor of each job whose advance was refused."""
    taken: Claim | None = None
    claims: list[list[Claim]] = []
    """One list for each want."""
    wake_at: float | None = None
    """When the next delayed run is due, or a rate limit that held a run back has room."""
    evicted: bool = False
    """The store does not know this owner, so nothing was claimed. It must join again."""


class Held(Struct, frozen=True, array_like=True):
    run_id: int
    starts: int
    cancelling: bool


class Pulse(Struct, frozen=True):
    """The answer to a heartbeat."""

    owners: list[Owner]
    """This one is missing if it was evicted."""
    held: list[Held]
    revision: int
    """Changes whenever a definition does."""


class Amendment(Struct, frozen=True):
    """A client's change to one run. Refused unless the run still has `stage_was` and `starts_was`.

    None leaves a field as it is. A move to a final stage sets `finished_at` and `reason` from the event; a move out
    of one clears `finished_at`.
    """

    run_id: int
    stage_was: Stage
    starts_was: int
    stage: Stage
    event: Event
    cancelling: bool = False
    args: str | None = None
    priority: int | None = None
    due_at: float | None = None
    ready_at: float | None = None


class Room(Struct, frozen=True):
    """An enqueue raises QueueFull, and adds nothing, if it would grow this queue's pending runs past `limit`."""

    queue: str
    limit: int


class Retention(Struct, frozen=True):
    """Finished runs go when they were due and finished before `before`; so do events of jobs, and the totals of
    earlier days.

    A job's succeeded and skipped runs beyond `keep_runs` go too, the earliest due first, once they finished before
    `settled`. A job's `last_run` always stays, and an id is never given out twice.
    """

    before: float
    keep_runs: int
    settled: float
