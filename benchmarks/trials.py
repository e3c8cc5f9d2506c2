"""One contender on an empty store of its own, timed by the stamps that its jobs and its producer leave."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Literal

from msgspec import Struct, json

from benchmarks.contenders import Contender
from benchmarks.harness import Bench
from benchmarks.processes import Service, redis_cpu, redis_server, run
from benchmarks.projects import Project, finish
from benchmarks.stamps import Stamps

Store = Literal["SQLite", "Redis"]


class Workload(Struct, frozen=True):
    body: str = "nothing"
    """A function in `benchmarks.apps.work`."""
    text: int = 0
    """Bytes of padding in each run's arguments."""
    queues: int = 1
    priorities: int = 1


NO_OP = Workload()


class Trial(ExitStack):
    def __init__(self, bench: Bench, contender: Contender, store: Store, runs: int, workload: Workload = NO_OP) -> None:
        super().__init__()
        self._contender, self._workload = contender, workload
        self._folder = self.enter_context(bench.scratch())
        self._stamps = Stamps(self._folder / "stamps", runs)
        self._redis = self.enter_context(redis_server(self._folder)) if store == "Redis" else None
        self._environment = {
            "BENCH_TRIAL": json.encode({"redis": self._redis, "fsync": contender.fsync, "workload": workload}).decode(),
            **self._stamps.environment,
            **contender.environment,
        }
        self._project = Project(self._folder, contender.config, self._redis) if contender.is_ours else None
        if self._project:
            for queue in range(workload.queues):
                self._project.add_job(f"work{queue}", f"{workload.body}(n, text)", queue=f"queue{queue}", retries=0)
            self.callback(self._project.client.close)

    def _produce(self, mode: str) -> str:
        command = [sys.executable, "-m", "benchmarks.apps.producer", self._contender.app, mode]
        return run(command, self._folder, self._environment)

    @contextmanager
    def _workers(self) -> Iterator[None]:
        """They serve until every run is done and, if they are ours, recorded."""
        with ExitStack() as running:
            for _ in range(self._contender.copies):
                service = running.enter_context(Service(self._contender.worker, self._folder, self._environment))
            yield
            finish(service, self._stamps)
            if project := self._project:
                state = "failed" if self._workload.body == "fails" else "succeeded"
                service.until(lambda: project.count(state) == self._stamps.size, "every run to be recorded")

    def enqueue(self, mode: Literal["single", "bulk"]) -> float:
        """Runs a second."""
        return float(self._produce(mode))

    def work_off(self) -> float:
        """Runs a second."""
        with self._workers():
            pass
        return self._stamps.rate()

    def drain(self) -> float:
        self.enqueue("bulk")
        return self.work_off()

    def waits(self, mode: Literal["paced", "delayed"]) -> list[float]:
        """Seconds from the call of enqueue, or from a delayed run's due time, to the job's first line."""
        due = Stamps(self._folder / "due", self._stamps.size)
        with self._workers():
            self._produce(mode)
        return [started - could for started, could in zip(self._stamps.times[1:], due.times[1:], strict=True)]

    def redis_cpu_per_run(self, step: Callable[[], float]) -> tuple[float, float]:
        """Seconds of the server's CPU for each run during a step, and that step's result."""
        assert self._redis
        before = redis_cpu(self._redis)
        result = step()
        return (redis_cpu(self._redis) - before) / self._stamps.size, result


def drain(bench: Bench, contender: Contender, store: Store, runs: int, workload: Workload = NO_OP) -> float:
    with Trial(bench, contender, store, runs, workload) as trial:
        return trial.drain()


def race(
    bench: Bench, contenders: Sequence[Contender], rate: Callable[[Contender], float], turns: int = 5
) -> dict[str, float]:
    """Everyone runs once. The fastest of each side then go on taking turns, and get their medians."""
    entrants = bench.entrants(contenders)
    rates = {each.name: [rate(each)] for each in entrants}
    sides: dict[tuple[bool, str], list[Contender]] = {}
    for each in entrants:
        sides.setdefault((each.is_ours, each.league), []).append(each)
    finalists = [max(side, key=lambda each: rates[each.name]) for side in sides.values()]
    for each in finalists * bench.size(turns - 1, 0):
        rates[each.name].append(rate(each))
    return {name: median(values) for name, values in rates.items()}
