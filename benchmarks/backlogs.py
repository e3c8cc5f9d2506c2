"""Whether runs that are waiting slow down the others. The baseline is Crocodile with nothing waiting."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median

from benchmarks.harness import Bench, seconds
from benchmarks.processes import BenchmarkError, redis_server
from benchmarks.projects import Project, pool
from benchmarks.results import Row, at_least, at_most
from benchmarks.trials import Store

_KEYS = 200
_NOT_SLOWER = 0.8
"""Two timings of the same thing differ by up to a fifth."""


@contextmanager
def _project(bench: Bench, store: Store) -> Iterator[Project]:
    with ExitStack() as stack:
        folder = stack.enter_context(bench.scratch())
        address = stack.enter_context(redis_server(folder)) if store == "Redis" else None
        project = Project(folder, pool(1, 64), address)
        project.add_job("work")
        project.add_job("limited", "hangs()", concurrency=1, priority=9)
        stack.callback(project.client.close)
        yield project


def _look_up(project: Project, key: str) -> None:
    if project.client.find("work", key) is None:
        raise BenchmarkError(f"The run with the key {key!r} was not found.")


def _add_keyed(project: Project) -> None:
    for n in range(_KEYS):
        project.client.enqueue("work", key=f"key{n}", due_in="1d")


def _claim_rate(project: Project, runs: int, backlog: int = 0) -> float:
    """Of the next `runs` of a `backlog` that is pending, or with none, of new ones."""
    if not backlog:
        project.fill("work", runs)
    stamps, expected = project.stamps(backlog or runs), project.count("succeeded") + runs
    with project.service("up", "--grace", "0", extra=stamps.environment) as up:
        up.until(lambda: stamps.done() >= runs, f"{runs:,} runs")
        up.until(lambda: project.count("succeeded") >= expected, "those runs to be recorded")
        up.stop()
    return stamps.rate()


def _compare(bench: Bench, store: Store) -> Iterator[Row]:
    runs, many, held = bench.size((20_000, 1_000_000, 100_000), (3000, 80_000, 5000))
    with _project(bench, store) as small, _project(bench, store) as large, _project(bench, store) as limited:
        large.fill("work", many)
        _add_keyed(small)
        _add_keyed(large)
        rounds = [[seconds(partial(_look_up, each, f"key{n}")) for each in (large, small)] for n in range(_KEYS)]
        slow, quick = map(median, zip(*rounds, strict=True))
        yield Row(
            f"{store}: key look-up, {many:,} pending", "s", slow, quick, f"{_KEYS} pending", at_most(1 / _NOT_SLOWER)
        )

        limited.fill("limited", held)
        rates = [
            (_claim_rate(small, runs), _claim_rate(large, runs, many), _claim_rate(limited, runs))
            for _ in range(bench.size(7, 3))
        ]
        usual, with_many, behind = map(median, zip(*rates, strict=True))
        baseline = usual, f"{runs:,} pending", at_least(_NOT_SLOWER)
        yield Row(f"{store}: drain, {many:,} pending", "runs/s", with_many, *baseline)
        yield Row(f"{store}: drain behind a job at its limit with {held:,} waiting", "runs/s", behind, *baseline)


def on_sqlite(bench: Bench) -> Iterator[Row]:
    return _compare(bench, "SQLite")


def on_redis(bench: Bench) -> Iterator[Row]:
    return _compare(bench, "Redis")
