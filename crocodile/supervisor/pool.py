"""A pool: how much work it wants, which worker gets each run, and when a worker is replaced."""

import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from crocodile.model.changes import Want
from crocodile.model.records import PoolInfo
from crocodile.project.config import PoolConfig
from crocodile.supervisor.children import Child, Family
from crocodile.supervisor.log import Log
from crocodile.supervisor.tasks import Task, Tasks
from crocodile.supervisor.worker import Worker

_IDLE_LIFE = 600.0
"""Workers beyond a pool's first go after being idle for this long."""
_SOLO_WORKERS = 4
_QUEUES_AT_ONCE = 4


class Shop(Struct):
    """What every worker of a supervisor has in common."""

    family: Family
    tasks: Tasks
    log: Log
    clock: Callable[[], float]
    import_timeout: float
    daemon: bool
    claimed_at: tuple[float, float] = (0.0, 0.0)
    """When the latest batch was made, by the store's clock and by the monotonic one."""


class Pool:
    def __init__(self, config: PoolConfig, shop: Shop) -> None:
        self.config, self.shop = config, shop
        self.queues: tuple[str, ...] = ()
        self.workers: list[Worker] = []
        self.busy = 0
        self._capacity = config.processes * config.threads
        self._waiting: list[Task] = []
        """Claimed, and short of a worker: runs that must be alone can outnumber the processes."""

    @property
    def room(self) -> int:
        return self._capacity - self.busy if self.queues else 0

    def want(self, queues: tuple[str, ...]) -> Want:
        room = self.room
        # Many queues take turns over several batches, as a few runs of each cost more than many of a few.
        return Want(
            queues, room, -(-room // min(len(queues), _QUEUES_AT_ONCE)) if self.config.order == "fair" else room
        )

    def take(self, tasks: list[Task]) -> None:
        self.busy += len(tasks)
        self._waiting += tasks
        if self.config.order == "fair" and len(self.queues) > 1 and tasks[-1].definition.queue in self.queues:
            turn = self.queues.index(tasks[-1].definition.queue) + 1
            self.queues = self.queues[turn:] + self.queues[:turn]
        self._place()

    def _place(self) -> None:
        config, waiting = self.config, self._waiting
        if config.threads == 1:
            self._waiting = self._spread(waiting, 1, config.processes)
        else:
            shared = self._spread([task for task in waiting if not task.claim.solo], config.threads, config.processes)
            solos = [task for task in waiting if task.claim.solo]
            self._waiting = shared + self._spread(solos, 1, max(config.processes, _SOLO_WORKERS))

    def _spread(self, tasks: list[Task], threads: int, processes: int) -> list[Task]:
        """Returns those for which there is no worker."""
        share, max_runs = -(-len(tasks) // processes), self.config.max_runs
        while tasks and (worker := self._choose(tasks[0], threads, processes)):
            count = min(share, threads - len(worker.tasks), max_runs - worker.given if max_runs else share)
            given, tasks = tasks[:count], tasks[count:]
            worker.give(given)
            self.shop.tasks.just_started += given
            if worker.given == max_runs:
                worker.retire()
        return tasks

    def _choose(self, task: Task, threads: int, processes: int) -> Worker | None:
        """An idle worker, best one that has the job loaded; else a new one; else the least busy."""
        if self.config.max_age:
            self._retire_aged()
        file = task.definition.blueprint.file
        serving = [worker for worker in self.workers if worker.threads == threads and not worker.retiring]
        if idle := [worker for worker in serving if not worker.tasks]:
            return next((worker for worker in idle if file in worker.loaded), idle[0])
        if len(serving) < processes:
            self.workers.append(Worker(self, threads))
            return self.workers[-1]
        least_busy = min(serving, key=lambda worker: len(worker.tasks))
        return least_busy if len(least_busy.tasks) < threads else None

    def adopt(self, child: Child, loaded: frozenset[str]) -> None:
        self.workers.append(Worker(self, self.config.threads, child, loaded))

    def freed(self, worker: Worker) -> None:
        if self.config.max_memory and worker.child.pid and not worker.retiring:
            import psutil

            with suppress(psutil.Error):
                if psutil.Process(worker.child.pid).memory_info().rss > self.config.max_memory:
                    worker.retire()
        self._place_waiting()

    def lost(self, worker: Worker) -> None:
        self.workers.remove(worker)
        self._place_waiting()

    def _place_waiting(self) -> None:
        if self._waiting:
            self._place()
            self.shop.tasks.log_starts()

    def withdraw(self, task: Task) -> bool:
        """Takes back a run that no worker has yet."""
        if task not in self._waiting:
            return False
        self._waiting.remove(task)
        self.busy -= 1
        return True

    def retire_all(self) -> None:
        for worker in self.workers:
            worker.retire()

    def tidy(self) -> None:
        now = time.monotonic()
        for worker in [worker for worker in self.workers if not worker.retiring][1:]:
            if not worker.tasks and (now - worker.idle_since > _IDLE_LIFE or worker.threads != self.config.threads):
                worker.retire()
        self._retire_aged()

    def _retire_aged(self) -> None:
        for worker in self.workers:
            if self.config.max_age and worker.given and time.monotonic() - worker.born_at > self.config.max_age:
                worker.retire()

    def info(self) -> PoolInfo:
        config = self.config
        return PoolInfo(
            config.name, tuple(sorted(self.queues)), config.processes, config.threads, len(self.workers), self.busy
        )
