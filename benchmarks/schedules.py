"""Periodic jobs beside APScheduler: lateness, launch, idling, and many jobs due at once."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from statistics import linear_regression, median

from msgspec import Struct

from benchmarks.harness import Bench
from benchmarks.processes import BenchmarkError, Service, context_switches
from benchmarks.projects import Project, pool
from benchmarks.results import OURS, Row, at_most, contest, no_more_than, percentile
from benchmarks.stamps import Grid, Stamps

_IN_MEMORY, _ON_SQLITE = "APScheduler in memory", "APScheduler on SQLite"


class Scheduler(Struct, frozen=True):
    name: str
    threads: int = 1


_ONE_OF_EACH = [Scheduler(OURS), Scheduler(_IN_MEMORY), Scheduler(_ON_SQLITE)]


class Running(ExitStack):
    """A scheduler at work on a grid of slots. With `at_once`, its first run is not held back to the grid."""

    def __init__(self, bench: Bench, scheduler: Scheduler, grid: Grid, slots: int, at_once: bool = False) -> None:
        super().__init__()
        folder = self.enter_context(bench.scratch())
        self.grid, self.stamps = grid, Stamps(folder / "stamps", slots * grid.jobs)
        self._project, extra = None, grid.environment | self.stamps.environment
        if scheduler.name.startswith(OURS):
            self._project = project = Project(folder, pool(1, scheduler.threads, "scheduled") if grid.jobs > 1 else "")
            start = datetime.fromtimestamp(grid.start, UTC).isoformat()
            for job in range(grid.jobs):
                project.add_job(f"job{job}", f"periodic({job})", interval=grid.interval, start_at=start)
            words = ["up"] if grid.jobs > 1 else ["job0", "start" if at_once else "schedule"]
            self.service = self.enter_context(project.service(*words, extra=extra))
        else:
            store = "sqlite" if scheduler.name.startswith(_ON_SQLITE) else "memory"
            words = ["-m", "benchmarks.apps.apscheduler_app", store, str(scheduler.threads), "now" if at_once else ""]
            self.service = self.enter_context(Service([sys.executable, *words], folder, extra))

    def first_run_at(self) -> float:
        self.service.until(self.stamps.done, "a first run")
        return min(filter(None, self.stamps.times))

    def done_in(self, slot: int) -> int:
        return self.stamps.done(slot * self.grid.jobs, (slot + 1) * self.grid.jobs)

    def lateness(self, slots: range) -> list[float]:
        """Waits out these slots. For us, it then checks that the history holds every run that was stamped."""
        time.sleep(max(0, self.grid.due(slots.stop) - time.time()))
        if self._project:
            executed, project = sum(self.stamps.counts), self._project
            self.service.stop()
            with project.client:
                if (recorded := project.count("succeeded")) < executed:
                    raise BenchmarkError(f"{executed:,} runs were executed, but {recorded:,} recorded.")
        return self.grid.lateness(self.stamps, slots)

    def missed(self, slots: range) -> int:
        return len(slots) * self.grid.jobs - sum(map(self.done_in, slots))


def lateness(bench: Bench) -> Iterator[Row]:
    """All run at the same time, out of step, so they meet the same noise and not each other."""
    slots, start = range(5, bench.size(255, 25)), math.ceil(time.time()) + 2
    with ExitStack() as stack:
        running = {
            each.name: stack.enter_context(Running(bench, each, Grid(start + turn * 0.033, 0.1, 1), slots.stop))
            for turn, each in enumerate(bench.entrants(_ONE_OF_EACH))
        }
        time.sleep(start + (slots.stop + 1) * 0.1 - time.time())
        late = {name: each.lateness(slots) for name, each in running.items()}
        missed = running[OURS].missed(slots)
    for rank in (50, 99):
        figures = {name: percentile(values, rank) for name, values in late.items()}
        yield contest(f"Lateness of a job every 0.1 s, p{rank}", "s", figures, at_most(0.5), _IN_MEMORY)
    yield Row("… runs early or missed", "", missed + sum(each < 0 for each in late[OURS]), target=no_more_than(0))
    # The trend of each tenth's median, which a stray stall cannot tilt.
    part = len(slots) // 10
    medians = [median(late[OURS][tenth * part : (tenth + 1) * part]) for tenth in range(10)]
    drift = abs(linear_regression(range(10), medians).slope) * 10
    yield Row(f"… drift over {len(slots)} runs", "s", drift, target=no_more_than(0.0005))


def _hourly() -> Grid:
    return Grid(math.floor(time.time()) - 1, 3600, 1)


def launch(bench: Bench) -> Iterator[Row]:
    entrants = bench.entrants(_ONE_OF_EACH)
    times, sizes = ({each.name: list[float]() for each in entrants} for _ in range(2))
    for each in entrants * bench.size(7, 2):
        with Running(bench, each, _hourly(), 1, at_once=True) as running:
            times[each.name].append(running.first_run_at() - running.service.launched_at)
            time.sleep(0.1)
            sizes[each.name].append(running.service.pss())
    for what, unit, samples, ratio in (("Launch to first run", "s", times, 0.5), ("Memory (PSS)", "B", sizes, 1)):
        yield contest(
            what, unit, {name: median(values) for name, values in samples.items()}, at_most(ratio), _ON_SQLITE
        )


def idle(bench: Bench) -> Iterator[Row]:
    """A process has woken if any of its threads was switched since the last look."""
    window = bench.size(10, 5)
    with ExitStack() as stack:
        running = {
            each.name: stack.enter_context(Running(bench, each, _hourly(), 1, at_once=True))
            for each in bench.entrants(_ONE_OF_EACH)
        }
        for each in running.values():
            each.first_run_at()
        time.sleep(1.5)
        owners = {process: name for name, each in running.items() for process in each.service.family()}
        switches, wakeups = {process: context_switches(process) for process in owners}, dict.fromkeys(running, 0)
        end = time.monotonic() + window
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.25))
            for process, name in owners.items():
                before, switches[process] = switches[process], context_switches(process)
                wakeups[name] += switches[process] != before
    yield contest(
        "Wake-ups in 5 s when idle", "", {name: count * 5 / window for name, count in wakeups.items()}, no_more_than(1)
    )


def _burst(bench: Bench, scheduler: Scheduler, jobs: int, interval: int) -> tuple[float, float, int]:
    """The p99 lateness in the first round and in the three that follow the warm-up, and how many those missed."""
    grid = Grid(math.floor(time.time()), interval, jobs)
    with Running(bench, scheduler, grid, 120 // interval) as running:
        first = grid.slot(running.first_run_at())
        time.sleep(max(0, grid.due(first + 1) - time.time()))
        # A scheduler that was still starting, or still busy, gets a second round to settle.
        settled = first + (1 if running.done_in(first) == jobs else 2)
        slots = range(settled, settled + bench.size(3, 1))
        late = running.lateness(slots)
        cold = grid.lateness(running.stamps, range(first, first + 1))
        return percentile(cold, 99), percentile(late, 99), running.missed(slots)


def _at_once(bench: Bench, jobs: int, interval: int, peers: list[Scheduler]) -> Iterator[Row]:
    pools = [Scheduler(f"{OURS}, {threads:,} threads", threads) for threads in (64, jobs)]
    bursts = {each.name: _burst(bench, each, jobs, interval) for each in bench.entrants([*pools, *peers])}
    for each in pools:
        figures = {name: burst[1] for name, burst in bursts.items() if name == each.name or not name.startswith(OURS)}
        what = f"{jobs:,} jobs due at once, {each.threads:,} threads: lateness, p99"
        yield contest(what, "s", figures, at_most(0.5) if each.threads == jobs else None, _IN_MEMORY)
    yield Row("… runs missed, on both pools", "", sum(bursts[each.name][2] for each in pools), target=no_more_than(0))
    cold = {name: burst[0] for name, burst in bursts.items()}
    yield contest(f"{jobs:,} jobs due at once, the first time: lateness, p99", "s", cold, rival=_IN_MEMORY)


def _in_memory(*thread_counts: int) -> list[Scheduler]:
    return [Scheduler(f"{_IN_MEMORY}, pool of {threads}", threads) for threads in thread_counts]


def thousand_at_once(bench: Bench) -> Iterator[Row]:
    return _at_once(bench, bench.size(1000, 100), 1, [*_in_memory(1, 10), Scheduler(_ON_SQLITE)])


def ten_thousand_at_once(bench: Bench) -> Iterator[Row]:
    return _at_once(bench, bench.size(10_000, 300), bench.size(2, 1), _in_memory(1, 10))
