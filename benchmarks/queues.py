"""The queue with no-op runs: drain, enqueue and pickup, on each store."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Literal

from benchmarks.contenders import PLAIN_HUEY, STORE_ALONE, Contender, celery, dramatiq, huey, ours, supervisors, taskiq
from benchmarks.harness import Bench
from benchmarks.results import OURS, Row, at_least, at_most, contest, no_more_than, percentile
from benchmarks.trials import Store, Trial, drain, race

_THREADED = [ours(1, 64), ours(2, 32)]
_REDIS_PRODUCERS = [ours(), dramatiq(), taskiq(), huey(), celery()]


def _drains(bench: Bench, store: Store, runs: Mapping[int, Sequence[Contender]]) -> dict[str, float]:
    """Each contender gets enough runs to be busy for about a second."""
    sizes = {each.name: size // bench.size(1, 10) for size, group in runs.items() for each in group}
    contenders = [each for group in runs.values() for each in group]
    return race(bench, contenders, lambda each: drain(bench, each, store, sizes[each.name]))


def _without(figures: Mapping[str, float], *left_out: Contender) -> dict[str, float]:
    return {name: figure for name, figure in figures.items() if all(name != each.name for each in left_out)}


def _store_alone(figures: Mapping[str, float], row: Row) -> Iterator[Row]:
    if alone := figures.get(STORE_ALONE.name):
        yield Row("… our store alone, with no supervisor and no worker", row.unit, alone, row.theirs, row.against)


def sqlite_drain(bench: Bench) -> Iterator[Row]:
    wide = supervisors(1, 256)
    rates = _drains(
        bench, "SQLite", {40_000: [*_THREADED, wide, STORE_ALONE], 15_000: [huey(1, fsync=False), huey(2, fsync=False)]}
    )
    row = contest(
        "SQLite: drain on 64 threads, our fsync on", "runs/s", _without(rates, wide, STORE_ALONE), at_least(3)
    )
    yield row
    yield from _store_alone(rates, row)
    yield contest("SQLite: drain on 256 threads, our fsync on", "runs/s", _without(rates, *_THREADED, STORE_ALONE))
    plain = _drains(bench, "SQLite", {4000: [ours(), PLAIN_HUEY]})
    yield contest("SQLite: drain, nothing configured", "runs/s", plain, at_least(1))


def redis_drain(bench: Bench) -> Iterator[Row]:
    peers = [dramatiq(2), dramatiq(4), taskiq(), huey(2), huey(4)]
    wide = [supervisors(1, 256), supervisors(2, 256)]
    rates = _drains(bench, "Redis", {80_000: wide, 40_000: _THREADED, 12_000: peers, 3000: [celery()]})
    yield contest("Redis: drain, everyone tuned", "runs/s", rates, at_least(4))
    yield contest("Redis: drain on 64 threads", "runs/s", _without(rates, *wide))
    yield from _redis_capacity(bench, "64 threads", ours(1, 64), "bulk", bench.size(30_000, 3000))
    yield from _redis_capacity(bench, "the default pool", ours(), "single", bench.size(5000, 500))


def _redis_capacity(
    bench: Bench, pool: str, contender: Contender, mode: Literal["single", "bulk"], runs: int
) -> Iterator[Row]:
    with Trial(bench, contender, "Redis", runs) as trial:
        to_enqueue, _ = trial.redis_cpu_per_run(lambda: trial.enqueue(mode))
        to_serve, rate = trial.redis_cpu_per_run(trial.work_off)
    cpu = to_enqueue + to_serve
    yield Row(f"Redis: server CPU per run, with {mode} enqueue and {pool}", "s", cpu)
    yield Row("… so one server's core would carry", "runs/s", 1 / cpu)
    yield Row("… or this many such supervisors, all flat out", "", 1 / (cpu * rate))


def _enqueues(
    bench: Bench, store: Store, contenders: Sequence[Contender], mode: Literal["single", "bulk"]
) -> dict[str, float]:
    def rate(each: Contender) -> float:
        runs = 50_000 if each.is_ours and mode == "bulk" else 8000
        with Trial(bench, each, store, runs // bench.size(1, 10)) as trial:
            return trial.enqueue(mode)

    return race(bench, contenders, rate, turns=9)


def sqlite_enqueue(bench: Bench) -> Iterator[Row]:
    for fsync, word in ((True, "on"), (False, "off")):
        rates = _enqueues(bench, "SQLite", [ours(fsync=fsync), huey(fsync=fsync)], "single")
        yield contest(f"SQLite: single enqueue, fsync {word}", "runs/s", rates, at_least(1))
    rates = _enqueues(bench, "SQLite", [ours(), huey(fsync=False)], "bulk")
    yield contest("SQLite: bulk enqueue, our fsync on", "runs/s", rates, at_least(5))


def redis_enqueue(bench: Bench) -> Iterator[Row]:
    single, bulk = (_enqueues(bench, "Redis", _REDIS_PRODUCERS, mode) for mode in ("single", "bulk"))
    yield contest("Redis: single enqueue", "runs/s", _by_product(single), at_least(1), rival="huey")
    yield contest("Redis: bulk enqueue", "runs/s", _by_product(bulk), at_least(5))


def _by_product(figures: dict[str, float]) -> dict[str, float]:
    """Without the workers' tuning, which plays no part."""
    return {name.split(",")[0]: value for name, value in figures.items()}


def _waits(
    bench: Bench, store: Store, contenders: Sequence[Contender], mode: Literal["paced", "delayed"]
) -> dict[str, list[float]]:
    """The contenders take turns, a third of their runs at a time, so that a slow spell falls on all."""
    waits: dict[str, list[float]] = {}
    for each in bench.entrants(contenders) * (bench.size(3, 1) if mode == "paced" else 1):
        with Trial(bench, each, store, bench.size(71, 21)) as trial:
            waits.setdefault(each.name, []).extend(trial.waits(mode))
    return waits


def _pickup(bench: Bench, store: Store, peers: Sequence[Contender], ratio: float, timer: Contender) -> Iterator[Row]:
    waits = _waits(bench, store, [ours(), STORE_ALONE, *peers], "paced")
    typical = {name: median(values) for name, values in waits.items()}
    row = contest(f"{store}: pickup, p50", "s", _without(typical, STORE_ALONE), at_most(ratio), rival="huey")
    yield row
    yield from _store_alone(typical, row)
    slow = {name: percentile(values, 95) for name, values in waits.items()}
    yield contest(f"{store}: pickup, p95", "s", _without(slow, STORE_ALONE))
    late = _waits(bench, store, [ours(), timer], "delayed")
    lateness = {name: median(values) for name, values in late.items()}
    yield contest(f"{store}: a delayed run's lateness, p50", "s", lateness)
    yield Row("… against our pickup", "s", lateness[OURS], typical[OURS], "pickup, p50", at_most(1))
    yield Row("… delayed runs that started early", "", sum(each < 0 for each in late[OURS]), target=no_more_than(0))


def sqlite_pickup(bench: Bench) -> Iterator[Row]:
    return _pickup(bench, "SQLite", [huey(fsync=False)], 0.25, timer=huey(fsync=False))


def redis_pickup(bench: Bench) -> Iterator[Row]:
    return _pickup(bench, "Redis", [huey(), dramatiq(1), taskiq(1), celery(1)], 1, timer=celery(1))
