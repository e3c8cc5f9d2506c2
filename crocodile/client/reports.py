"""Run times, waits and error rates: the figures that the dashboard, its CSV and `crocodile report` share."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct, to_builtins

from crocodile.model.durations import DAY, parse_duration
from crocodile.model.times import to_iso
from crocodile.model.totals import HOUR, PERIODS, Spread, Total, hour_of, spread
from crocodile.store.protocol import Store

Grouping = Literal["job", "time"]
Remember = Callable[[Hashable, Callable[[], Any]], Any]
"""Calls the function, or gives what it gave lately for that key."""

LONGEST_SPAN = 366 * DAY
_RANKED = 5
_SETTLING = 60.0
_STEPS = tuple(zip((2 * DAY, 14 * DAY, LONGEST_SPAN), PERIODS, strict=True))
"""The longest span that is told in periods of each length."""
_COUNTS = ("succeeded", "failed", "retried", "cancelled", "skipped")
_MEASURES = ("mean", "p50", "p95")


class Figures(Struct, frozen=True):
    succeeded: int
    failed: int
    retried: int
    """Attempts that failed and were followed by another."""
    cancelled: int
    skipped: int
    error_rate: float | None
    """Of the runs that succeeded or failed, the share that failed."""
    attempt_error_rate: float | None
    """The same for attempts, so it shows the failures that a retry hid."""
    runs_per_hour: float
    run_time: Spread
    wait_time: Spread


def figures(totals: Sequence[Total], seconds: float) -> Figures:
    counts = Counter[str]()
    for total in totals:
        counts[total.kind] += total.count
    succeeded, failed, retried = counts["succeeded"], counts["failed"], counts["retried"]
    ended = succeeded + failed
    return Figures(
        **{kind: counts[kind] for kind in _COUNTS},
        error_rate=failed / ended if ended else None,
        attempt_error_rate=(failed + retried) / (ended + retried) if ended + retried else None,
        runs_per_hour=ended * HOUR / max(seconds, 1.0),
        run_time=spread(total for total in totals if total.kind in ("succeeded", "failed", "retried")),
        wait_time=spread(total for total in totals if total.kind == "wait"),
    )


class Report(Struct, frozen=True):
    job: str | None
    since: int
    until: float
    step: int
    overall: Figures
    periods: dict[int, Figures]
    """By the instant that each begins, oldest first, with the empty ones."""
    jobs: dict[str, Figures]

    @property
    def slowest(self) -> list[str]:
        """By p95 run time."""
        return _top({name: each.run_time.p95 for name, each in self.jobs.items()})

    @property
    def flakiest(self) -> list[str]:
        """By failed attempts, of the jobs that also succeed: one that always fails is broken, not flaky."""
        return _top({name: each.attempt_error_rate for name, each in self.jobs.items() if each.succeeded})

    def to_json(self) -> dict[str, Any]:
        return {
            "job": self.job,
            "since": to_iso(self.since),
            "until": to_iso(self.until),
            "step_seconds": self.step,
            "overall": to_builtins(self.overall),
            "jobs": [{"job": name, **to_builtins(each)} for name, each in self.jobs.items()],
            "periods": [{"start": to_iso(start), **to_builtins(each)} for start, each in self.periods.items()],
            "slowest": self.slowest,
            "flakiest": self.flakiest,
        }

    def to_csv(self, by: Grouping = "job") -> str:
        rows = self.jobs if by == "job" else {str(to_iso(start)): each for start, each in self.periods.items()}
        timings = [f"{what}_{measure}_seconds" for what in ("run", "wait") for measure in _MEASURES]
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow([by, *_COUNTS, "error_rate", "attempt_error_rate", "runs_per_hour", *timings])
        for label, each in rows.items():
            numbers = [getattr(each, kind) for kind in _COUNTS]
            numbers += [each.error_rate, each.attempt_error_rate, each.runs_per_hour]
            numbers += [getattr(what, measure) for what in (each.run_time, each.wait_time) for measure in _MEASURES]
            writer.writerow([_inert(label), *("" if number is None else round(number, 6) for number in numbers)])
        return text.getvalue()


def _top(scores: Mapping[str, float | None]) -> list[str]:
    ranked = sorted((-score, name) for name, score in scores.items() if score)
    return [name for _, name in ranked[:_RANKED]]


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return cell if cell[:1].isalnum() else f"'{cell}"


def read_span(value: object) -> float:
    if not 0 < (span := parse_duration(value)) <= LONGEST_SPAN:
        raise ValueError('expected a duration of up to a year, such as "24h" or "30d"')
    return span


def settled_until(now: float) -> int:
    """Hours before this one gain no more runs, unless a supervisor was cut off from the store."""
    return hour_of(now - _SETTLING)


class _Settled(Struct, frozen=True):
    """The hours of a report that are over, summed as far as they can be."""

    periods: dict[int, Figures]
    open_period: list[Total]
    overall: list[Total]
    jobs: Mapping[str, list[Total]]


def _read_settled(store: Store, since: int, until: int, step: int, job: str | None) -> _Settled:
    hourly = store.totals(since, until - 1, "hour", job, step)
    by_period, open_start = _by_period(hourly, step), until // step * step
    periods = {
        start: figures(by_period.get(start, []), start + step - max(start, since))
        for start in range(since // step * step, open_start, step)
    }
    jobs = _grouped((total.job, total) for total in store.totals(since, until - 1, "job", job))
    return _Settled(periods, _merged(by_period.get(open_start, [])), _merged(hourly), jobs)


def build_report(
    store: Store, now: float, span: float, job: str | None = None, remember: Remember = lambda _, make: make()
) -> Report:
    """Totals are kept by the hour, so the report begins at the start of the hour that holds `now - span`."""
    since = hour_of(now - span)
    step = next(step for longest, step in _STEPS if span <= longest)
    edge = max(since, settled_until(now))
    settled: _Settled = remember((since, edge, step, job), lambda: _read_settled(store, since, edge, step, job))

    recent = store.totals(edge, now, "hour", job)
    by_period, open_start = _by_period(recent, step), edge // step * step
    by_period[open_start] = settled.open_period + by_period.get(open_start, [])
    periods = settled.periods | {
        start: figures(by_period.get(start, []), min(start + step, now) - max(start, since))
        for start in range(open_start, int(now) + 1, step)
    }
    by_job = _grouped((total.job, total) for total in store.totals(edge, now, "job", job))
    jobs = {
        name: figures(settled.jobs.get(name, []) + by_job.get(name, []), now - since)
        for name in sorted({*settled.jobs, *by_job})
    }
    return Report(job, since, now, step, figures(settled.overall + recent, now - since), periods, jobs)


def _by_period(hourly: Iterable[Total], step: int) -> dict[int, list[Total]]:
    return _grouped(((total.hour or 0) // step * step, total) for total in hourly)


def _grouped(pairs: Iterable[tuple[Any, Total]]) -> dict[Any, list[Total]]:
    groups: dict[Any, list[Total]] = {}
    for key, total in pairs:
        groups.setdefault(key, []).append(total)
    return groups


def _merged(totals: Iterable[Total]) -> list[Total]:
    groups = _grouped(((total.kind, total.bucket), total) for total in totals)
    return [
        Total(None, None, kind, bucket, sum(each.count for each in group), sum(each.seconds for each in group))
        for (kind, bucket), group in groups.items()
    ]


def format_share(share: float | None) -> str:
    if share is None:
        return "-"
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")
