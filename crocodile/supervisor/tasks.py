"""The runs that this supervisor owns, and what it has yet to tell the store about them."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from random import random
from typing import TYPE_CHECKING

from msgspec import Struct

from crocodile.model.changes import Batch, Finish, Progress
from crocodile.model.definition import Definition
from crocodile.model.durations import format_duration
from crocodile.model.outcomes import Kind, Outcome, settle
from crocodile.model.output import OutputBuffer
from crocodile.model.records import Claim, Event, Output
from crocodile.supervisor.log import Echo, Level, Log, Subject
from crocodile.supervisor.loop import Loop, Timer

if TYPE_CHECKING:
    from crocodile.supervisor.worker import Worker

_LIVE_EVERY = 0.5
"""How often a running run's output and progress are stored."""
_TICKS = 100_000
"""In a second. Run times are logged to the tick, so quick runs have few texts between them."""


class Task(Struct, eq=False):
    claim: Claim
    definition: Definition
    pool: str
    worker: "Worker | None" = None
    given_at: float = 0.0
    deadline: float = 0.0
    next_step: Callable[[], object] | None = None
    hurried: bool = False
    stopped: tuple[Kind, str] | None = None
    output: tuple[OutputBuffer, Echo] | None = None

    @property
    def subject(self) -> Subject:
        return self.pool, self.claim.job, self.claim.id


Ended = tuple[Task, Kind, Finish]


class Tasks:
    def __init__(self, loop: Loop, log: Log, clock: Callable[[], float]) -> None:
        self.running: dict[tuple[int, int], Task] = {}
        """By id and starts: a run that was taken away may come back while its old attempt is being ended."""
        self.ended: list[Ended] = []
        self.just_started: list[Task] = []
        self.has_news = False
        self._log, self._clock = log, clock
        self._printed: set[Task] = set()
        self._outputs: list[Output] = []
        self._progress: dict[int, Progress] = {}
        self._events: list[Event] = []
        self._timer = Timer(loop, self._share_output)

    def begin(self, claims: list[Claim], definitions: Mapping[str, Definition], pool: str) -> list[Task]:
        begun = {(claim.id, claim.starts): Task(claim, definitions[claim.job], pool) for claim in claims}
        self.running |= begun
        return list(begun.values())

    def printed(self, task: Task, data: bytes) -> None:
        task.output = task.output or (OutputBuffer(), Echo(self._log, task.subject))
        task.output[0].add(data)
        task.output[1].write(data)
        if not self._printed:
            self._timer.within(_LIVE_EVERY)
        self._printed.add(task)

    def progressed(self, progress: Progress) -> None:
        self._progress[progress.run_id] = progress
        self._timer.within(_LIVE_EVERY / 5)

    def noted(self, task: Task, text: str) -> None:
        self._events.append(Event(task.claim.job, task.claim.id, self._clock(), "note", "the job", text))
        self._timer.within(_LIVE_EVERY / 5)

    def _share_output(self) -> None:
        self.has_news = True

    def finish(self, task: Task, outcome: Outcome) -> None:
        del self.running[task.claim.id, task.claim.starts]
        if task.output:
            task.output[1].close()
            self._printed.discard(task)
            self._outputs.append(task.output[0].snapshot(task.claim.id, task.claim.starts))
            if not self._printed and not self._progress and not self._events:
                self._timer.cancel()
        self.ended.append((task, outcome.kind, settle(task.definition, task.claim, outcome, random)))

    def abandon(self, task: Task, kind: Kind, reason: str, started_at: float | None = None) -> None:
        """Ends a task that no worker has."""
        self.finish(task, Outcome(task.claim.id, kind, started_at, self._clock(), reason=reason, error=reason))

    def move_into(self, batch: Batch) -> list[Ended]:
        ended, self.ended = self.ended, []
        batch.finishes = [finish for _, _, finish in ended]
        batch.outputs, self._outputs = self._outputs, []
        if self.has_news:
            batch.outputs += [
                task.output[0].snapshot(task.claim.id, task.claim.starts) for task in self._printed if task.output
            ]
            self._printed, self.has_news = set(), False
        if self._progress or self._events:
            batch.progress, batch.events = list(self._progress.values()), self._events
            self._progress, self._events = {}, []
        return ended

    def drop_refused(self, ended: list[Ended], refused: set[int]) -> list[Ended]:
        for task, _, finish in ended:
            if finish.run_id in refused:
                self._log.line(
                    "WARNING", "The result was refused: another supervisor had taken the run over", task.subject
                )
        return [each for each in ended if each[2].run_id not in refused]

    def log_starts(self) -> None:
        entries = []
        for task in self.just_started:
            claim, job = task.claim, task.definition
            if "logger" not in job.blueprint.callbacks:
                text = job.message if claim.attempt == 1 else f"{job.message} (attempt {claim.attempt})"
                entries.append((text, (task.pool, claim.job, claim.id), task.given_at))
        self._log.lines("INFO", entries)
        self.just_started.clear()

    def log_ends(self, ended: list[Ended]) -> None:
        successes = []
        for task, _, finish in ended:
            at = finish.finished_at
            took = _took(int((at - finish.started_at) * _TICKS + 0.5)) if finish.started_at else ""
            if finish.stage == "succeeded":
                successes.append((f"Succeeded{took}", (task.pool, finish.job, finish.run_id), at))
            else:
                self._log.line(*_setback(finish, took), task.subject)
        self._log.lines("INFO", successes)


@lru_cache(maxsize=1024)
def _took(ticks: int) -> str:
    return f" in {format_duration(max(0, ticks) / _TICKS)}"


def _setback(finish: Finish, took: str) -> tuple[Level, str]:
    match finish.stage:
        case "failed":
            detail = f"\n{finish.error}" if finish.error and finish.error != finish.reason else ""
            return "ERROR", f"Failed{took}: {finish.reason}{detail}"
        case "retrying":
            wait = format_duration(max(0.0, finish.ready_at - finish.finished_at))
            return "WARNING", f"Attempt {finish.attempt} ended: {finish.reason}. Next in {wait}"
        case "ready":
            return "WARNING", f"Queued again, with no attempt spent: {finish.reason}"
        case _:
            return "WARNING", f"Cancelled{took}"
