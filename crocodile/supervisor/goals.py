"""How each mode begins, and when it is done."""

from typing import TYPE_CHECKING

from crocodile.errors import CrocodileError, JobLoadError, RunStateError, UnknownJob, UnknownRun, did_you_mean
from crocodile.model import slots
from crocodile.model.amendments import cancel
from crocodile.model.definition import Definition
from crocodile.model.records import FINAL, PENDING, NewRun, Query, RunRecord
from crocodile.model.times import to_iso
from crocodile.supervisor.loop import Timer

if TYPE_CHECKING:
    from crocodile.supervisor.core import Supervisor

_LOOK_EVERY = 0.2


class Goal:
    """`up`: carries on until it is told to stop."""

    keeps_slots = claims_freely = True
    take: int | None = None

    def __init__(self, supervisor: "Supervisor") -> None:
        self.supervisor, self.plan, self.store, self.log = supervisor, supervisor.plan, supervisor.store, supervisor.log

    def check(self) -> None:
        """Raises if the loaded jobs cannot serve the plan."""
        known = self.supervisor.files.names | self.supervisor.roster.edits.keys()
        if unknown := (self.plan.only | self.plan.excluded) - known:
            raise UnknownJob(f"There is no job named {min(unknown)!r}.{did_you_mean(min(unknown), known)}")

    def begin(self, now: float) -> None:
        pools = ", ".join(pool.config.name for pool in self.supervisor.crew.pools)
        jobs = "1 job" if (count := len(self.supervisor.served)) == 1 else f"{count} jobs"
        self.log.line("INFO", f"Up: {jobs}; pools {pools}; store {self.store.location}")

    def exit_code(self) -> int | None:
        """Asked whenever the supervisor has nothing in hand."""
        return None

    def stopped(self) -> int:
        return 0


class Tick(Goal):
    def begin(self, now: float) -> None:
        pass

    def exit_code(self) -> int | None:
        return None if self.supervisor.membership.doubtful else 0


class OneJob(Goal):
    """`start` and `schedule`; with `one_run_only` or a single slot, done when that run is."""

    run_id: int | None = None

    def __init__(self, supervisor: "Supervisor") -> None:
        super().__init__(supervisor)
        self._look_again = Timer(supervisor.loop, supervisor.want_exchange)
        self._only_slot: float | None = None

    @property
    def job(self) -> Definition:
        return self.supervisor.roster.definitions[self.plan.name]

    def check(self) -> None:
        name, definitions = self.plan.name, self.supervisor.roster.definitions
        if name not in definitions:
            hint = did_you_mean(name, self.supervisor.files.names) or f" `crocodile new {name}` writes one."
            raise UnknownJob(f"There is no job named {name!r} in {self.supervisor.project.jobs_dir}.{hint}")
        if self.job.error:
            raise JobLoadError(self.job.error)
        if self.plan.mode != "run" and self.job.schedule is None:
            raise CrocodileError(
                f"{name} has no schedule. Give it `interval`, `cron`, `start_at` or `one_run_only`; or run it once "
                f"with `crocodile {name} run`, or serve its queue with `crocodile up`."
            )

    def begin(self, now: float) -> None:
        job, schedule = self.job, self.job.schedule
        assert schedule
        stored = self.supervisor.roster.stored[job.name]
        at_once = self.plan.mode == "start"
        cursor = slots.starting_now(schedule, now) if at_once else slots.starting_later(schedule, stored.cursor, now)
        if cursor.next is None:
            raise CrocodileError(
                f"{job.name}: start_at = {schedule.start_at!r} has passed. Set a later time, or use `start`."
            )
        self.supervisor.timetable.restart(job.name, cursor)
        last_slot = schedule.once or schedule.after(cursor.next, cursor.anchor) is None
        self._only_slot = cursor.next if last_slot else None
        first = "" if at_once else f"; first run at {to_iso(round(cursor.next))}"
        self.log.line("INFO", f"Started {job.name}: {job.words()}{first}")
        if stored.paused:
            self.log.line("WARNING", f"It is paused, so its slots are skipped until `crocodile {job.name} resume`")

    def _run(self) -> RunRecord | None:
        if self.run_id:
            return next(iter(self.store.get([self.run_id])), None)
        cursor = self.supervisor.timetable.cursor(self.plan.name)
        if self._only_slot is None or cursor is None or cursor.next is not None:
            return None
        return next(iter(self.store.search(Query((self.plan.name,), since=cursor.last, until=cursor.last)).runs), None)

    def exit_code(self) -> int | None:
        run = self._run()
        if run and run.stage in FINAL:
            if run.stage != "succeeded" and run.owner != self.supervisor.membership.owner.id:
                self.log.line("ERROR", f"Run {run.id} ended as {run.stage}: {run.reason}")
            return int(run.stage != "succeeded")
        if run:
            self._wait_for(run)
            self._look_again.within(_LOOK_EVERY)
        return None

    def _wait_for(self, run: RunRecord) -> None:
        pass


class OneRun(OneJob):
    """`run`: one run, claimed by its id."""

    keeps_slots = claims_freely = False
    _said_why = False

    def begin(self, now: float) -> None:
        job, self.run_id = self.job, self.plan.run_id
        if self.run_id is None:
            args = job.encode_arguments(self.plan.args)
            # Out of other supervisors' reach for a while, since this one means to run it here.
            later = now + max(60.0, self.supervisor.membership.owner.lease)
            run = NewRun(job.name, args, now, later, "delayed", job.priority, origin="manual")
            self.run_id = self.store.enqueue([run], now)[0]
        elif (chosen := self._run()) is None or chosen.job != job.name:
            raise UnknownRun(f"{job.name} has no run {self.run_id}.")
        elif chosen.stage not in PENDING:
            raise RunStateError(f"Run {chosen.id} is {chosen.stage}, and only a pending run can be run.")
        self.take = self.run_id

    def _wait_for(self, run: RunRecord) -> None:
        if run.stage in PENDING and not run.starts and not self._said_why:
            self._said_why = True
            self.log.line("INFO", f"Waiting: {run.job} is at its concurrency or rate limit")
        self.take = run.id if run.stage in PENDING and (not run.starts or run.ready_at <= self.store.now()) else None

    def stopped(self) -> int:
        run = self._run()
        if (
            run
            and self.plan.run_id is None
            and run.stage in PENDING
            and (change := cancel(run, self.store.now(), "a signal"))
        ):
            self.store.amend([change])
        return int(run is None or run.stage != "succeeded")


GOALS = {"up": Goal, "tick": Tick, "start": OneJob, "schedule": OneJob, "run": OneRun}
