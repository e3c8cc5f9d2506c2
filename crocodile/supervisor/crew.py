"""All of a supervisor's pools: which queues each serves, in what order, and ending their runs."""

import time
from collections.abc import Callable, Mapping

from msgspec import to_builtins

from crocodile.errors import SettingError, did_you_mean
from crocodile.model.changes import Held, Want
from crocodile.model.definition import Definition
from crocodile.model.outcomes import Kind
from crocodile.model.records import Claim, JobRecord
from crocodile.project.config import Config, PoolConfig
from crocodile.store.protocol import Store
from crocodile.supervisor.errands import Errand
from crocodile.supervisor.plan import Plan
from crocodile.supervisor.pool import Pool, Shop
from crocodile.supervisor.survey import Spare
from crocodile.supervisor.tasks import Task

_CALLBACK_LIMIT = 60.0
_ORDER_LIMIT, _ORDER_LIFE = 30.0, 0.05


class Crew:
    def __init__(self, config: Config, plan: Plan, shop: Shop, store: Store) -> None:
        if unknown := plan.pools - config.pools.keys():
            raise SettingError(f"There is no pool named {min(unknown)!r}.{did_you_mean(min(unknown), config.pools)}")
        # One job's runs take one worker as a rule, but its `concurrency` may allow more.
        own = [PoolConfig(plan.name, ("*",), processes=1 if plan.mode == "run" else 64)]
        chosen = [pool for name, pool in config.pools.items() if name in plan.pools or not plan.pools]
        self.pools = [Pool(each, shop) for each in (own if plan.single else chosen)]
        self.callbacks: dict[str, Errand] = {}
        self.reordered = False
        self._config, self._plan, self._shop, self._store = config, plan, shop, store
        self._members: dict[str, list[str]] = {}
        self._orderers: dict[Pool, Errand] = {}
        self._ordered_at: dict[Pool, float] = {}

    def serve(self, definitions: Mapping[str, Definition], stored: Mapping[str, JobRecord]) -> set[str]:
        """Returns those of the jobs whose queue one of the pools serves."""
        self._members = {}
        for name in definitions:
            self._members.setdefault(stored[name].definition.queue, []).append(name)
        for pool in self.pools:
            queues = self._members if self._plan.single else self._config.queues_of(pool.config, self._members)
            pool.queues = tuple(queue for queue in queues if queue in self._members)
        return {name for pool in self.pools for queue in pool.queues for name in self._members[queue]}

    def renew(self, spare: Spare | None) -> None:
        """After a reload. Runs under way finish in their old workers, on the old code."""
        for pool in self.pools:
            pool.retire_all()
        for errand in (*self._orderers.values(), *self.callbacks.values()):
            if not errand.pending:
                errand.end()
        if spare and spare[0].number in self._shop.family.children:
            busiest = max(self.pools, key=lambda pool: sum(len(self._members[queue]) for queue in pool.queues))
            busiest.adopt(*spare)

    def wants(self) -> tuple[list[Pool], list[Want]]:
        self.reordered = False
        asking = [(pool, queues) for pool in self.pools if pool.room > 0 and (queues := self._order(pool))]
        return [pool for pool, _ in asking], [pool.want(queues) for pool, queues in asking]

    def _order(self, pool: Pool) -> tuple[str, ...]:
        order = pool.config.order
        if order in ("fair", "strict") or len(pool.queues) == 1:
            return pool.queues
        if order == "longest":
            ready = self._ready(pool)
            return tuple(sorted(pool.queues, key=lambda queue: -ready[queue]))
        # The function is the user's code, so a worker calls it; its answer serves for a moment.
        if time.monotonic() - self._ordered_at.get(pool, -_ORDER_LIFE) < _ORDER_LIFE:
            return pool.queues
        errand = self._orderers.get(pool) or Errand(
            self._shop.family, self._shop.log, (pool.config.name, "", 0), _ORDER_LIMIT
        )
        self._orderers[pool] = errand
        if not errand.pending:
            errand.call(
                "crocodile.worker.callbacks:order_queues",
                [order, self._ready(pool)],
                lambda *reply: self._reorder(pool, *reply),
            )
        return ()

    def _ready(self, pool: Pool) -> dict[str, int]:
        jobs = self._store.jobs([name for queue in pool.queues for name in self._members[queue]])
        return {queue: sum(jobs[name].counts["ready"] for name in self._members[queue]) for queue in pool.queues}

    def _reorder(self, pool: Pool, queues: list[str] | None, error: str | None) -> None:
        if error:
            self._shop.log.line("ERROR", f"order = {pool.config.order!r} failed: {error}", (pool.config.name, "", 0))
        pool.queues = tuple(dict.fromkeys([*(queue for queue in queues or () if queue in pool.queues), *pool.queues]))
        self._ordered_at[pool] = time.monotonic() + (_ORDER_LIMIT if error else 0)
        self.reordered = True

    @property
    def ordering(self) -> bool:
        return any(errand.pending for errand in self._orderers.values())

    def stop(self, task: Task, kind: Kind, reason: str, *, at_once: bool = False) -> None:
        if task.worker:
            task.worker.stop(task, kind, reason, at_once=at_once)
        elif any(pool.withdraw(task) for pool in self.pools):
            self._shop.tasks.abandon(task, "cancelled" if kind == "cancelled" else "interrupted", reason)

    def reconcile(self, held: list[Held], definition_of: Callable[[str], Definition]) -> None:
        """Makes what runs here agree with what the store says this supervisor owns."""
        tasks, cancelling = self._shop.tasks, {(each.run_id, each.starts): each.cancelling for each in held}
        for key, task in list(tasks.running.items()):
            if key not in cancelling:
                self.stop(task, "lost", "another supervisor has taken this run over", at_once=True)
            elif cancelling[key]:
                self.stop(task, "cancelled", "cancelled")
        known = {*tasks.running, *((finish.run_id, finish.starts) for _, _, finish in tasks.ended)}
        inherited = [run_id for run_id, _ in cancelling.keys() - known]
        for run in self._store.get(inherited) if inherited else ():
            if (run.id, run.starts) not in cancelling:
                continue  # Someone else has claimed it since the heartbeat.
            claim, job = Claim(*(getattr(run, name) for name in Claim.__struct_fields__)), definition_of(run.job)
            reason = "its supervisor died, or was cut off for longer than its lease"
            tasks.abandon(tasks.begin([claim], {claim.job: job}, job.queue)[0], "lost", reason, run.started_at)

    def call_on_failure(self, task: Task, timed_out: bool, reason: str) -> None:
        """For a run whose own worker could not."""
        job, log = task.definition, self._shop.log
        errand = self.callbacks.get(job.name) or Errand(
            self._shop.family, log, (task.pool, job.name, 0), _CALLBACK_LIMIT
        )
        self.callbacks[job.name] = errand
        errand.call(
            "crocodile.worker.callbacks:on_failure",
            [to_builtins(job), task.claim, timed_out, reason],
            lambda _, error: log.line("ERROR", f"on_failure raised: {error}", task.subject) if error else None,
        )
