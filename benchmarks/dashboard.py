"""Whether the dashboard stays quick over a long history, and what open dashboards cost the workers."""

import random
import re
import time
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import chain, cycle
from statistics import mean, median

from benchmarks.harness import Bench, seconds
from benchmarks.processes import BenchmarkError, redis_server
from benchmarks.projects import Project, finish, pool
from benchmarks.results import Row, at_least, at_most
from crocodile.model.durations import DAY
from crocodile.model.records import RunDetails, RunRecord, Stage
from crocodile.model.totals import Total, bucket_of, hour_of
from crocodile.store.protocol import Chunk

JOBS = [f"job{n}" for n in range(10)]
PAGES = ("/", "/runs", "/runs?state=failed", "/runs/1", "/jobs/job0", "/reports", "/reports?since=7d")
LISTS = ("/api/runs", "/api/runs?state=failed", "/api/runs?job=job0&until=3d", "/api/jobs", "/api/stats", "/metrics")
TEXT_SEARCH = "/runs?text=absent"
WATCHED = ("/", "/", "/", "/", "/runs", "/runs", "/runs?state=running", "/jobs/work", "/jobs/work", "/reports")
_TURN = 2.0 / len(WATCHED)
_SPAN, _TOKEN, _CHUNK = 7 * DAY, "benchmark", 5000


def _history(count: int, now: float) -> Iterator[Chunk]:
    """A week of runs, a tenth of them failed, with times spread as widely as real ones, and their totals."""
    chance, nothing = random.Random(1), RunDetails([], [], [])
    totals = defaultdict[tuple[int, str, str, int], list[float]](lambda: [0, 0.0])
    for first in range(0, count, _CHUNK):
        runs = []
        for n in range(first, min(first + _CHUNK, count)):
            job, due = JOBS[n % len(JOBS)], now - 600 - _SPAN * (1 - n / count)
            waited, took = chance.lognormvariate(-5, 1), chance.lognormvariate(n % len(JOBS) / 2 - 3, 0.5)
            stage: Stage = "failed" if chance.random() < 0.1 else "succeeded"
            error = "ValueError: no" if stage == "failed" else None
            for kind, spent in ((stage, took), ("wait", waited)):
                total = totals[hour_of(due + waited + took), job, kind, bucket_of(spent)]
                total[0] += 1
                total[1] += spent
            run = RunRecord(
                *(n + 1, job, stage, "enqueue", None, 0, due, due, due, 1, 1, False, False, None),
                *(due + waited, due + waited + took, None, None, None, None, error, error, None, f'{{"n":{n}}}'),
            )
            runs.append((run, nothing))
        yield Chunk(runs=runs)
    rows = [Total(*key, int(size), spent) for key, (size, spent) in totals.items()]
    for first in range(0, len(rows), _CHUNK):
        yield Chunk(totals=rows[first : first + _CHUNK])


def _with_history(bench: Bench, count: int, store: str | None) -> Project:
    template = Project(bench.folder(), "fsync = false\n")
    project = Project(bench.folder(), f'fsync = false\nprefix = "kept{count}"\n', store)
    for name in JOBS:
        template.add_job(name)
        project.add_job(name)
    jobs = list(template.client.catalog.jobs().values())
    project.client.store.restore(chain([Chunk(jobs)], _history(count, time.time())))
    if (kept := project.count("succeeded") + project.count("failed")) != count:
        raise BenchmarkError(f"The store kept {kept:,} of {count:,} runs.")
    return project


@contextmanager
def _dashboard(project: Project) -> Iterator[int]:
    with project.service("web", "--port", "0", extra={"CROCODILE_WEB_TOKEN": _TOKEN}) as web:
        web.until(lambda: b"?token" in web.log.read_bytes(), "the dashboard")
        yield int(re.findall(r":(\d+)/\?token", web.log.read_text())[0])


def _get(port: int, path: str, live: bool = False) -> None:
    connection = HTTPConnection("127.0.0.1", port)
    headers = {"Authorization": f"Bearer {_TOKEN}"} | ({"X-Crocodile-Live": "1"} if live else {})
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        body = response.read()
    finally:
        connection.close()
    if response.status != 200:
        raise BenchmarkError(f"{path} answered {response.status}: {body[:300]!r}")


def _answer_times(ports: list[int], path: str, repeats: int) -> list[float]:
    """The servers take turns, so that noise falls on both."""
    rounds = [[seconds(partial(_get, port, path)) for port in ports] for _ in range(repeats)]
    return [median(times) for times in zip(*rounds, strict=True)]


def _first_looks(ports: list[int]) -> list[float]:
    """Each span is an hour shorter than the last, so that the sums of its past hours are not kept yet."""
    for port in ports:
        _get(port, "/reports?since=1m")  # Compiles the templates.
    rounds = [_answer_times(ports, f"/reports?since={hours}h", 1) for hours in range(168, 163, -1)]
    return [median(times) for times in zip(*rounds, strict=True)]


def _page_rows(bench: Bench, name: str, store: str | None) -> Iterator[Row]:
    count = bench.size(1_000_000, 10_000)
    with ExitStack() as servers:
        ports = [servers.enter_context(_dashboard(_with_history(bench, size, store))) for size in (count, 1000)]
        first = _first_looks(ports)
        times = {path: _answer_times(ports, path, bench.size(15, 3)) for path in (*PAGES, *LISTS, TEXT_SEARCH)}
    worst = max((*PAGES, *LISTS), key=lambda path: times[path][0] / times[path][1])
    what = f"{count:,} runs kept, {name}"
    yield Row(
        f"Dashboard, {what}: the route that slows most, once warm",
        "s",
        times[worst][0],
        times[worst][1],
        "with a thousand",
        at_most(3),
    )
    for path, (large, small) in times.items():
        label = f"`{path}`" + (", bounded to 5,000 runs a page" if path == TEXT_SEARCH else "")
        yield Row(f"Dashboard, {what}: {label}", "s", large, small, "with a thousand", aside=True)
    label = "`/reports?since=7d`, the first look in five minutes"
    yield Row(f"Dashboard, {what}: {label}", "s", first[0], first[1], "with a thousand", at_most(3), aside=True)


def _drain_row(bench: Bench, name: str, store: str | None) -> Row:
    """Ten pages that each refresh every two seconds make one request a turn. No browser runs here.

    Every other turn of one drain has its request, so that the machine's changes of speed fall on both kinds.
    """
    project, count = Project(bench.folder(), pool(1, 32), store), bench.size(600_000, 50_000)
    project.add_job("work")
    project.fill("work", count)
    stamps, turns = project.stamps(count), []
    with _dashboard(project) as port, project.service("up", extra=stamps.environment) as up:
        for path in set(WATCHED):
            _get(port, path)
        up.until(lambda: stamps.counts[0], "a first run")
        for path in cycle(WATCHED):
            began = time.time()
            _get(port, path, live=True)
            time.sleep(max(0, began + 2 * _TURN - time.time()))
            if stamps.counts[-1] or up.process.poll() is not None:
                break
            turns.append(began)
        finish(up, stamps)
    times = sorted(stamps.times)

    def rate(delay: float) -> float:
        return mean(bisect(times, turn + delay + _TURN) - bisect(times, turn + delay) for turn in turns) / _TURN

    what = f"Drain with ten open dashboards, {name}"
    return Row(what, "runs/s", rate(0), rate(_TURN), "with none", at_least(0.9))


def compare(bench: Bench) -> Iterator[Row]:
    yield from _page_rows(bench, "SQLite", None)
    yield _drain_row(bench, "SQLite", None)
    with redis_server(bench.folder()) as url:
        yield from _page_rows(bench, "Redis", url)
    with redis_server(bench.folder()) as url:
        yield _drain_row(bench, "Redis", url)
