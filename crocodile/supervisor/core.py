"""The supervisor's turn: what it does between two waits, and how it starts and stops."""

import gc
import math
import os
import resource
import signal
import time
from contextlib import suppress

from crocodile.errors import CrocodileError, StoreError, StoreUnavailable
from crocodile.model.changes import Retention
from crocodile.project import presence
from crocodile.project.folder import Project
from crocodile.store import open_store
from crocodile.supervisor.alerting import Alerting
from crocodile.supervisor.children import Family
from crocodile.supervisor.crew import Crew
from crocodile.supervisor.exchange import Exchange
from crocodile.supervisor.files import JobFiles
from crocodile.supervisor.gates import Gates
from crocodile.supervisor.goals import GOALS
from crocodile.supervisor.link import Link
from crocodile.supervisor.log import Log
from crocodile.supervisor.loop import Loop
from crocodile.supervisor.membership import Membership
from crocodile.supervisor.plan import Plan
from crocodile.supervisor.pool import Shop
from crocodile.supervisor.roster import Roster
from crocodile.supervisor.shutdown import Shutdown
from crocodile.supervisor.tasks import Tasks
from crocodile.supervisor.timetable import LEAD, Timetable

_STORE_PATIENCE = 2.0
_GAP = 5.0
"""A stall or a forward jump of the clock this long is downtime. A shorter one only makes slots late."""
_TICK_TOLERANCE = 90.0
"""Cron starts `tick` once a minute at best, so a slot this old is late rather than missed."""
_PRUNE_EVERY, _SETTLED_AFTER = 15.0, 60.0


class Supervisor:
    def __init__(self, project: Project, plan: Plan, log: Log) -> None:
        self.project, self.plan, self.log = project, plan, log
        config, launched_at = project.config, time.time()
        _allow_many_descriptors()
        self._id = f"{os.uname().nodename}-{os.getpid()}-{os.urandom(3).hex()}"
        self.loop = Loop()
        self.family = Family(project, self.loop, self._id, presence.announce(project, self._id))
        for signum in (signal.SIGTERM, signal.SIGINT):
            self.loop.on_signal(signum, lambda: self.shutdown.on_signal())
        self._had_terminal = os.isatty(1)
        self.loop.on_signal(signal.SIGHUP, self._on_hangup)
        self.loop.on_signal(signal.SIGCONT, self._was_away)

        # Imports go on in a worker while this process opens the store.
        self.files = JobFiles(project, self.family, log, plan.selects)
        if plan.lasting:
            self.files.watch()
        self.files.scan()
        self.store = store = open_store(
            project.store_address(), prefix=config.prefix, fsync=config.fsync, patience=_STORE_PATIENCE
        )
        self.roster = Roster(project, store, plan, self._id)
        self.files.wanted = self.roster.wants_file
        self.tasks = Tasks(self.loop, log, store.now)
        self.shop = Shop(self.family, self.tasks, log, store.now, config.import_timeout, plan.daemon)
        self.crew = Crew(config, plan, self.shop, store)
        self.membership = Membership(project, store, plan, self._id)
        self.timetable = Timetable(
            math.inf if plan.mode == "tick" else launched_at, _TICK_TOLERANCE * (plan.mode == "tick")
        )
        self.gates = Gates(store)
        self.alerting = Alerting(store, self.family, log, config.notify, self._id)
        self.link = Link(self.loop, store, log, config.lease, self._on_rings)
        self.goal = GOALS[plan.mode](self)
        self.exchange = Exchange(self)
        self.shutdown = Shutdown(self.loop, plan, log, self.tasks, self.crew)

        self.served: set[str] = set()
        self.begun = self._pruning = False
        self.beat_wanted = True
        self._exit_code: int | None = None
        self._seen: tuple[int, int, set[str]] | None = None
        self._clock_offset = time.time() - time.monotonic()
        self._next_chores = self._next_prune = 0.0

    def run(self) -> int:
        try:
            while not self._is_done():
                self.log.flush()
                if self.loop.turn(self._patience()) > _GAP:
                    self._was_away()
                if self.link.may_try():
                    self._try_turn()
            return self.goal.stopped() if self._exit_code is None and self.begun else self._exit_code or 0
        finally:
            self._close()

    def _try_turn(self) -> None:
        try:
            self._turn()
        except StoreError as error:
            if not self.begun and not (isinstance(error, StoreUnavailable) and self.link.worth_waiting()):
                raise
            self.link.failed(error)
            self.membership.watch.restart()
            self.beat_wanted = True
        else:
            if self.link.worked() > self.membership.owner.lease:
                self._was_away()

    def _turn(self) -> None:
        self.link.listen()
        self.exchange.repeat_unanswered()
        self._watch_clock()
        if not self.begun:
            self._begin()
            if not self.begun:
                return
        if (
            self.beat_wanted
            or self.files.changed
            or self.timetable.stale
            or time.monotonic() >= self.membership.next_beat()
        ):
            self.beat()
        if self.exchange.is_due():
            self.exchange.perform()
        if self.alerting.to_check:
            self.alerting.check(self.store.now())
        if self._pruning:
            now, config = self.store.now(), self.project.config
            retention = Retention(now - max(config.keep, _SETTLED_AFTER), config.keep_runs, now - _SETTLED_AFTER)
            self._pruning = self.store.prune(retention, now)
        if not self.stopping and self._has_nothing_in_hand() and (code := self.goal.exit_code()) is not None:
            self._exit_code = code
            self.shutdown.begin()

    def _patience(self) -> float:
        if retry_in := self.link.retry_in():
            return retry_in
        if not self.begun:
            return self.membership.period if self._seen else 0.0
        if self._pruning or self.beat_wanted or self.timetable.stale or self.alerting.to_check:
            return 0.0
        return min(self.membership.next_beat() - time.monotonic(), self.exchange.due_in())

    # Starting

    def _begin(self) -> None:
        if self._seen is None:
            self._read_edits()
            self.membership.serve(set())  # Or others would take its definitions for those of a dead author.
            self.membership.beat(())
            self._seen = (-1, 0, set())
        if self.stopping or (self.files.loading_quickly if self.plan.mode == "up" else self.files.loading):
            return
        self._refresh()
        self.beat()
        self._seen = (-1, 0, set())  # The store may have changed between those two.
        self.goal.begin(self.store.now())
        self.begun = self._pruning = True
        if self.plan.mode == "up":
            from crocodile.supervisor.services import services_of

            for service in services_of((pool.config for pool in self.crew.pools), self.plan.web, self.family, self.log):
                service.start()
                self.shutdown.on_begin.append(service.stop)
        self.plan.on_ready()
        gc.freeze()

    # Keeping up with the store and the job files

    def want_exchange(self) -> None:
        self.exchange.wanted = True

    def _on_rings(self, control: bool) -> None:
        self.beat_wanted |= control
        self.exchange.wanted = self.exchange.rung = True

    def beat(self) -> None:
        pulse = self.membership.beat(tuple(pool.info() for pool in self.crew.pools))
        seen = (pulse.revision, self.membership.joins, self.membership.alive)
        if self._seen and seen[1] != self._seen[1]:
            self.link.close()
            self.link.listen()
        if self.begun and not self.stopping and (seen != self._seen or self.files.changed or self.timetable.stale):
            self._read_edits()
            self._refresh()
        self._seen, self.timetable.stale = seen, False
        if self.stopping:
            self.files.changed.clear()
        self.crew.reconcile(pulse.held, self.roster.any_definition)
        self.beat_wanted, self.exchange.wanted = False, True
        self.gates.check_all()
        if self.begun and time.monotonic() >= self._next_chores:
            self._do_chores()

    def _do_chores(self) -> None:
        now = time.monotonic()
        self._next_chores = now + self.membership.period * 0.9
        if self.plan.lasting and not self.stopping:
            self.files.scan_in_passing()
        for pool in self.crew.pools:
            pool.tidy()
        if not self.files.changed:
            self.files.drop_spare()
        self.alerting.check_all()
        if now >= self._next_prune:
            self._next_prune, self._pruning = now + _PRUNE_EVERY, True
            gc.collect()  # Ended workers are cycles with large buffers, but too few to set off a collection.

    def _read_edits(self) -> None:
        self.roster.read_edits()
        if any(edit.base and edit.base not in self.files.blueprints for edit in self.roster.edits.values()):
            self.files.scan()

    def _refresh(self) -> None:
        roster, before = self.roster, self.roster.definitions
        roster.refresh(self.files, self.membership.alive)
        if not self.begun:
            self.goal.check()
        working = {name: job for name, job in roster.definitions.items() if not job.error}
        self.served = self.crew.serve(working, roster.stored)
        scheduled = {name for name in self.served if working[name].schedule} if self.goal.keeps_slots else set()
        held = self.plan.reserve(scheduled)
        if held and not self.begun:
            raise CrocodileError(
                f"{min(held)} is already scheduled by {held[min(held)]}. Stop that, or use --except {min(held)}."
            )
        self.membership.serve(self.served)
        mine = {name: working[name] for name in scheduled - held.keys() if roster.schedules_as_stored(name)}
        self.timetable.keep(mine, roster.stored, self.store.now())
        self.gates.keep({name: working[name] for name in self.served} if self.goal.keeps_slots else {}, roster.stored)
        self.alerting.keep(roster.definitions)

        for name, job in roster.definitions.items():
            if job.error and (name not in before or before[name].error != job.error):
                self.log.line("ERROR", f"Broken: {job.error}", ("", name, 0))
            elif self.begun and name in self.files.changed and not job.error:
                self.log.line("INFO", f"Loaded: {job.words()}", ("", name, 0))
        for name in before.keys() - roster.definitions.keys():
            self.log.line("INFO", "Removed", ("", name, 0))
        if self.files.changed:
            self.crew.renew(self.files.spare)
            self.files.changed, self.files.spare = set(), None

    def _watch_clock(self) -> None:
        before, self._clock_offset = self._clock_offset, self.store.now() - time.monotonic()
        jump = self._clock_offset - before
        if jump > _GAP:
            self._was_away()
        elif jump < -1:
            self.timetable.clock_went_back(self.store.now(), jump)
            time.sleep(LEAD)  # Runs that were made ready ahead can no longer be told from those that are due.

    def _on_hangup(self) -> None:
        """A reload, unless it comes because the terminal was closed."""
        if self._had_terminal and not os.isatty(1):
            if not self.stopping:
                self.shutdown.on_signal()
        elif self.plan.lasting:
            self.files.scan(everything=True)

    def _was_away(self) -> None:
        if self.plan.mode != "tick":
            self.timetable.watching_since = self.store.now()
        self.membership.watch.restart()
        self.beat_wanted = True

    # Stopping

    @property
    def stopping(self) -> bool:
        return self.shutdown.begun

    @property
    def _has_unrecorded_runs(self) -> bool:
        return bool(self.tasks.running or self.tasks.ended or self.exchange.unanswered)

    def _has_nothing_in_hand(self) -> bool:
        return not (self._has_unrecorded_runs or self.exchange.is_due() or self.crew.ordering or self._pruning)

    def _is_done(self) -> bool:
        return self.stopping and self.shutdown.is_over(
            runs_unrecorded=self._has_unrecorded_runs,
            errands_pending=any(errand.pending for errand in (self.alerting.errand, *self.crew.callbacks.values())),
        )

    def _close(self) -> None:
        self.shutdown.begin()
        self.link.close()
        self.loop.timers.clear()
        if self.begun and not self.shutdown.forced and not self.tasks.running:
            idle = [worker.child for pool in self.crew.pools for worker in pool.workers]
            for child in idle:
                child.dismiss()
            while any(child.number in self.family.children for child in idle):
                self.loop.turn(1)
        self.loop.ignore_signals()
        self.family.close()
        with suppress(StoreError):
            self.store.leave(self._id)
            if not self._has_unrecorded_runs:
                presence.forget(self.project, self._id)
        self.store.close()
        if self.begun and self.plan.lasting:
            self.log.line("INFO", "Stopped")


def _allow_many_descriptors() -> None:
    """Each worker takes three, and macOS allows 256 by default."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < 4096:
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096 if hard == resource.RLIM_INFINITY else min(4096, hard), hard))
