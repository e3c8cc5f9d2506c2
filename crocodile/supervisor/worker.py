"""A worker in a pool: its runs, their deadlines, and the steps by which one is ended."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from crocodile.model.changes import Progress
from crocodile.model.definition import Definition
from crocodile.model.durations import format_duration
from crocodile.model.outcomes import Kind, Outcome, describe_exit
from crocodile.supervisor.children import Child
from crocodile.supervisor.log import Echo
from crocodile.supervisor.loop import Timer
from crocodile.supervisor.tasks import Task
from crocodile.worker.messages import Loaded, Noted, Printed, Progressed, Report, Work

if TYPE_CHECKING:
    from crocodile.supervisor.pool import Pool

_TO_HEED, _TO_HEED_TERMINATE, _TO_UNWIND = 1.0, 5.0, 2.0
"""Seconds from `stopping` to SIGTERM, the same for a job with `terminate()`, and from there to SIGKILL."""


class Worker:
    def __init__(
        self, pool: "Pool", threads: int, child: Child | None = None, loaded: frozenset[str] = frozenset()
    ) -> None:
        self.threads = threads
        self.tasks: dict[int, Task] = {}
        self.loaded = set(loaded)
        self.given = 0
        self.born_at = self.idle_since = time.monotonic()
        self.retiring = False
        self._pool, self._shop = pool, pool.shop
        self._known: dict[str, Definition] = {}
        self._killed_for_others = False
        self._timer = Timer(self._shop.family.loop, self._check_deadlines)
        self._echo = Echo(self._shop.log, (pool.config.name, "", 0))
        self.child = child or Child(self._shop.family, self)
        self.child.minder = self

    def give(self, tasks: list[Task]) -> None:
        known, unknown, shop = self._known, [], self._shop
        for task in tasks:
            job = task.definition
            if known.get(job.name) is not job:
                known[job.name] = job
                unknown.append(job)
        now = shop.clock()
        claims, skew = [task.claim for task in tasks], round(now - time.time(), 4)
        self.child.send(Work(unknown, claims, self.threads, *shop.claimed_at, skew, shop.daemon))
        self.given += len(tasks)
        for task in tasks:
            claim, job = task.claim, task.definition
            self.tasks[claim.id] = task
            task.worker, task.given_at = self, now if now > claim.ready_at else claim.ready_at
            if job.timeout or job.blueprint.file not in self.loaded:
                self._set_timeout(task, now)

    def _set_timeout(self, task: Task, now: float) -> None:
        job = task.definition
        if job.blueprint.file not in self.loaded:
            limit: float | None = self._shop.import_timeout
            reason = f"jobs/{job.blueprint.file} was still being imported after"
        else:
            limit, reason = job.timeout, "timed out after"
        task.next_step = None
        if limit:
            wait = max(0.0, task.given_at - now) + limit
            self._then(task, wait, lambda: self.stop(task, "timeout", f"{reason} {format_duration(limit)}"))

    def _then(self, task: Task, wait: float, step: Callable[[], object]) -> None:
        task.next_step, task.deadline = step, time.monotonic() + wait
        self._timer.within(wait)

    def _check_deadlines(self) -> None:
        now = time.monotonic()
        for task in list(self.tasks.values()):
            if (step := task.next_step) and task.deadline <= now:
                task.next_step = None
                step()
            elif step:
                self._timer.within(task.deadline - now)

    def stop(self, task: Task, kind: Kind, reason: str, *, at_once: bool = False) -> None:
        """`terminate()` and `stopping` first; then signals to the whole worker."""
        if task.hurried or (task.stopped and not at_once):
            return
        if at_once:
            task.hurried = True
            self.retire()  # The run may be claimed here again, and must not meet its old attempt.
        if not task.stopped:
            task.stopped = (kind, reason)
            self.child.stop_run(task.claim.id, task.claim.starts)
        patient = _TO_HEED_TERMINATE if "terminate" in task.definition.blueprint.callbacks else _TO_HEED
        self._then(
            task,
            patient / 20 if at_once else patient,
            lambda: self._force(task, _TO_UNWIND / 10 if at_once else _TO_UNWIND),
        )

    def _force(self, task: Task, wait: float) -> None:
        self.retire()
        if all(other.stopped for other in self.tasks.values()):
            self.child.terminate()
        self._then(task, wait, self._kill)

    def _kill(self) -> None:
        self._killed_for_others = True
        self.child.kill()

    def retire(self) -> None:
        self.retiring = True
        if not self.tasks:
            self.child.dismiss()

    def on_output(self, data: bytes) -> None:
        if self.threads == 1 and self.tasks:
            self._shop.tasks.printed(next(iter(self.tasks.values())), data)
        else:
            self._echo.write(data)

    def on_reports(self, reports: list[Report]) -> None:
        book, tasks, now = self._shop.tasks, self.tasks, self._shop.clock()
        for report in _with_prints_joined(reports):
            if type(report) is Outcome:
                if self.threads == 1:
                    self.child.drain_output()
                task = tasks.pop(report.run_id)
                if not task.given_at - 1 < report.finished_at < now + 1:  # This machine's clock was set meanwhile.
                    report.started_at, report.finished_at = min(task.given_at, now), now
                self._finish(task, report)
            elif isinstance(report, Loaded):
                self._on_loaded(report.file)
            elif isinstance(report, Printed) and report.run_id in tasks:
                book.printed(tasks[report.run_id], report.data)
            elif isinstance(report, Progressed) and report.run_id in tasks:
                book.progressed(Progress(report.run_id, tasks[report.run_id].claim.starts, report.done, report.total))
            elif isinstance(report, Noted) and report.run_id in tasks:
                book.noted(tasks[report.run_id], report.text)
        if not tasks:
            self.idle_since = time.monotonic()
            self._timer.cancel()
            if self.retiring:
                self.child.dismiss()
        self._pool.freed(self)

    def _on_loaded(self, file: str) -> None:
        if file not in self.loaded:
            self.loaded.add(file)
            now = self._shop.clock()
            for task in self.tasks.values():
                if task.definition.blueprint.file == file and not task.stopped:
                    self._set_timeout(task, now)

    def _finish(self, task: Task, outcome: Outcome) -> None:
        if outcome.kind == "cancelled" and task.stopped:
            outcome.kind, outcome.reason = task.stopped
            outcome.error = "\n".join(filter(None, [outcome.error, outcome.reason]))
        task.next_step = None
        self._pool.busy -= 1
        self._shop.tasks.finish(task, outcome)

    def on_exit(self, code: int) -> None:
        self._timer.cancel()
        self._echo.close()
        tasks, self.tasks, now = list(self.tasks.values()), {}, self._shop.clock()
        kind: Kind = "interrupted" if self._killed_for_others else "shared" if len(tasks) > 1 else "crashed"
        reason = (
            "its worker was ended for another run's sake"
            if self._killed_for_others
            else f"the worker {describe_exit(code)}"
        )
        for task in tasks:
            outcome = Outcome(task.claim.id, kind, min(task.given_at, now), now, reason=reason, error=reason)
            if task.stopped:
                outcome.kind, outcome.error = "cancelled", None
            self._finish(task, outcome)
        self._pool.lost(self)


def _with_prints_joined(reports: list[Report]) -> list[Report]:
    """A run's lines cost less together than one by one."""
    joined: list[Report] = []
    for report in reports:
        if type(report) is Printed and joined and type(last := joined[-1]) is Printed and last.run_id == report.run_id:
            last.data += report.data
        else:
            joined.append(report)
    return joined
