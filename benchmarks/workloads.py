"""Drains of work that is not a bare no-op."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.contenders import Contender, dramatiq, huey, ours, taskiq
from benchmarks.harness import Bench
from benchmarks.projects import kept_runs, large_history
from benchmarks.results import OURS, Row, contest
from benchmarks.trials import Store, Workload, drain, race

_WORKLOADS = {
    "10 kB arguments": Workload(text=10_000),
    "jobs that print 5 lines": Workload("prints"),
    "jobs that fail": Workload("fails"),
    "jobs that sleep 10 ms": Workload("sleeps"),
    "async jobs": Workload("awaits"),
    "50 queues": Workload(queues=50),
    "10 priorities, mixed": Workload(priorities=10),
}


def _drain(bench: Bench, store: Store, workload: Workload, contender: Contender) -> float:
    return drain(bench, contender, store, bench.size(10_000 if contender.is_ours else 4000, 500), workload)


def _drains(bench: Bench, store: Store, peers: Callable[[int], list[Contender]]) -> Iterator[Row]:
    for what, workload in _WORKLOADS.items():
        # Work that blocks gets 64 threads from everyone. For the rest, the peers are fastest with few.
        contenders = [ours(2, 32), *peers(32 if workload.body == "sleeps" else 1)]
        rates = race(bench, contenders, partial(_drain, bench, store, workload), turns=3)
        yield contest(f"{store}: drain, {what}", "runs/s", rates)


def on_sqlite(bench: Bench) -> Iterator[Row]:
    return _drains(bench, "SQLite", lambda threads: [huey(1, 64 if threads > 1 else 1, False), huey(2, threads, False)])


def on_redis(bench: Bench) -> Iterator[Row]:
    return _drains(
        bench, "Redis", lambda threads: [dramatiq(2, threads), taskiq(), huey(2, threads) if threads > 1 else huey(4)]
    )


def with_history(bench: Bench) -> Iterator[Row]:
    """The peers keep no history, so theirs is the drain of an empty store."""
    kept, runs = large_history(bench), bench.size(40_000, 4000)
    rates = {OURS: kept_runs(bench, kept).drain(runs)}
    rates |= {each.name: drain(bench, each, "SQLite", runs // 5) for each in bench.entrants([huey(2, fsync=False)])}
    yield contest(f"SQLite: drain, {kept:,} runs kept", "runs/s", rates)
    yield Row("… against an empty store", "runs/s", rates[OURS], drain(bench, ours(1, 64), "SQLite", runs), "none kept")
