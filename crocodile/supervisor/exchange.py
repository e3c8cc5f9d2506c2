"""The hot path: one batch to the store with outcomes, slots and wants, and its claims out to the workers."""

import math
import time
from itertools import chain, count
from typing import TYPE_CHECKING

from crocodile.model.changes import Answer, Batch
from crocodile.model.records import Claim
from crocodile.supervisor.pool import Pool
from crocodile.supervisor.tasks import Ended
from crocodile.supervisor.timetable import LEAD

if TYPE_CHECKING:
    from crocodile.supervisor.core import Supervisor

_LATE = 0.2
_GATHER = 0.0005
"""An outcome waits this long, from the last dispatch, for the others of that dispatch, so that they share a commit."""


class Exchange:
    def __init__(self, supervisor: "Supervisor") -> None:
        self.wanted = self.rung = False
        self.unanswered: tuple[Batch, list[Pool], list[Ended]] | None = None
        self._supervisor, self._store, self._tasks = supervisor, supervisor.store, supervisor.tasks
        self._serials = count(1)
        self._wake_at = math.inf
        self._ticked = False
        self._just_given: list[Claim] = []
        self._gather_until = 0.0

    @property
    def _keeps_slots(self) -> bool:
        """`tick` takes what is due when it starts, and no more."""
        return not self._supervisor.stopping and not self._ticked

    def due_in(self) -> float:
        supervisor, tasks = self._supervisor, self._tasks
        if self.wanted or tasks.has_news:
            return 0.0
        if tasks.ended:
            given = self._just_given if tasks.running else []
            while given and (given[-1].id, given[-1].starts) not in tasks.running:
                given.pop()
            return self._gather_until - time.monotonic() if given else 0.0
        if supervisor.stopping:
            return math.inf
        if supervisor.gates.to_check or supervisor.crew.reordered:
            return 0.0
        slot = supervisor.timetable.wake_at() if self._keeps_slots else None
        return (self._wake_at if slot is None else min(slot, self._wake_at)) - self._store.now()

    def is_due(self) -> bool:
        return self.due_in() <= 0

    def perform(self) -> None:
        supervisor, goal, now = self._supervisor, self._supervisor.goal, self._store.now()
        supervisor.shop.claimed_at = now, time.monotonic()
        if (slot_at := supervisor.timetable.wake_at()) is not None and slot_at <= now:
            supervisor.loop.dispatch_signals()  # If this process was frozen since its last wait, the slot is missed.
        batch, pools = Batch(supervisor.membership.owner.id, next(self._serials), now, now + LEAD), list[Pool]()
        if not supervisor.stopping:
            if goal.claims_freely:
                pools, batch.wants = supervisor.crew.wants()
            if supervisor.gates.to_check:
                batch.releases = supervisor.gates.releases(now)
            batch.take, goal.take = goal.take, None
        # Nothing below can fail, so nothing taken out of a buffer is lost.
        if self._keeps_slots:
            batch.advances = supervisor.timetable.due(now)
            self._ticked = supervisor.plan.mode == "tick"
        self.wanted = False
        self.unanswered = (batch, pools, self._tasks.move_into(batch))
        self.repeat_unanswered()

    def repeat_unanswered(self) -> None:
        if self.unanswered is None:
            return
        supervisor = self._supervisor
        batch, pools, ended = self.unanswered
        asked_at = time.monotonic()
        answer = self._store.exchange(batch)
        supervisor.membership.waited_since(asked_at)
        self.unanswered = None
        # Dispatch comes first, so that the workers are busy during the rest.
        self._dispatch(batch, pools, answer)
        try:
            self._store.sync()
        finally:
            if answer.refused:
                ended = self._tasks.drop_refused(ended, set(answer.refused))
            self._tasks.log_ends(ended)
            self._tasks.log_starts()
            self._follow_up(batch, answer, ended)

    def _dispatch(self, batch: Batch, pools: list[Pool], answer: Answer) -> None:
        supervisor, membership = self._supervisor, self._supervisor.membership
        # After a freeze or an outage, these claims may have been taken over already.
        stale = time.monotonic() - membership.last_beat > membership.owner.lease
        late = self._store.now() - batch.now
        taken = [(supervisor.crew.pools[0], [answer.taken])] if answer.taken else []
        for pool, claims in [*zip(pools, answer.claims, strict=True), *taken]:
            if late > _LATE:
                claims = self._within_their_rate(claims, pool, late)
            if claims and (stale or supervisor.stopping):
                self._hand_back(claims, pool)
            elif claims:
                pool.take(self._tasks.begin(claims, supervisor.roster.definitions, pool.config.name))
        self._just_given = list(chain(*answer.claims))
        self._gather_until = time.monotonic() + _GATHER
        supervisor.beat_wanted |= answer.evicted or stale

    def _within_their_rate(self, claims: list[Claim], pool: Pool, late: float) -> list[Claim]:
        """A rate has counted these as started when they were asked for, so starting them now could exceed it."""
        kept = []
        for claim in claims:
            rate = self._supervisor.roster.definitions[claim.job].rate_limit
            if rate and late > rate[1] / 20:
                self._hand_back([claim], pool)
            else:
                kept.append(claim)
        return kept

    def _hand_back(self, claims: list[Claim], pool: Pool) -> None:
        for task in self._tasks.begin(claims, self._supervisor.roster.definitions, pool.config.name):
            self._tasks.abandon(task, "interrupted", "it was claimed, but not started")

    def _follow_up(self, batch: Batch, answer: Answer, ended: list[Ended]) -> None:
        supervisor = self._supervisor
        gates, concerns_others = supervisor.gates, bool(batch.advances or batch.releases)
        succeeded = set()
        for task, kind, finish in ended:
            job = task.definition
            concerns_others |= job.concurrency is not None or finish.stage != "succeeded"
            if finish.stage == "succeeded":
                succeeded.add(job.name)
            elif finish.stage == "failed":
                supervisor.alerting.finished(job.name, failed=True)
                if kind in ("timeout", "crashed", "lost") and "on_failure" in job.blueprint.callbacks:
                    supervisor.crew.call_on_failure(task, kind == "timeout", finish.reason or kind)
        for name in succeeded:
            gates.succeeded(name)
            supervisor.alerting.finished(name, failed=False)
        if batch.advances:
            supervisor.timetable.applied(batch.advances, answer.cursors, batch.now)
            gates.check(advance.job for advance in batch.advances)
        if self.rung:
            self.rung = False
            gates.check_all()

        # A rate limit opens at an instant; a timed run is claimed ahead of its own.
        wake_at = math.inf if answer.wake_at is None or not batch.wants else answer.wake_at
        self._wake_at = wake_at - LEAD if wake_at - LEAD > batch.now else wake_at
        if supervisor.membership.alive and (concerns_others or not succeeded.isdisjoint(gates.awaited)):
            self._store.ring("work")
