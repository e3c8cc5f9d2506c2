"""What a batch of finishes adds to its jobs' records and totals. Summed here, so that a store writes each once."""

from collections.abc import Iterable

from msgspec import Struct

from crocodile.model.changes import Finish
from crocodile.model.records import FINAL, LastRun, Stage
from crocodile.model.totals import HOUR, UNTIMED, Total, histogram


class Tally(Struct, array_like=True, gc=False):
    job: str
    successes: int
    failures: int
    streak: int
    """Failures after the last of these successes. With no success, they lengthen the job's streak."""
    last_success_at: float
    last_run: LastRun


def tally(finishes: Iterable[Finish]) -> list[Tally]:
    """One for each job that had a run end for good."""
    ended: dict[str, list[Finish]] = {}
    for finish in finishes:
        if finish.stage in FINAL:
            ended.setdefault(finish.job, []).append(finish)
    return [_tally_of(job, its_own) for job, its_own in ended.items()]


def _tally_of(job: str, finishes: list[Finish]) -> Tally:
    successes = failures = streak = 0
    last_success_at = 0.0
    for finish in finishes:
        if finish.stage == "succeeded":
            successes, streak, last_success_at = successes + 1, 0, finish.finished_at
        elif finish.stage == "failed":
            failures, streak = failures + 1, streak + 1
    last_run = LastRun(finish.run_id, finish.stage, finish.started_at, finish.finished_at)
    return Tally(job, successes, failures, streak, last_success_at, last_run)


def totals_of(finishes: Iterable[Finish]) -> list[Total]:
    """A run that is queued again with no attempt spent adds none."""
    groups: dict[tuple[float, str, Stage], list[Finish]] = {}
    for finish in finishes:
        groups.setdefault((finish.finished_at // HOUR, finish.job, finish.stage), []).append(finish)
    totals = []
    for (hours, job, stage), group in groups.items():
        if stage != "ready":
            hour, kind = int(hours) * HOUR, "retried" if stage == "retrying" else stage
            ran = [max(0.0, each.finished_at - each.started_at) for each in group if each.started_at is not None]
            totals += histogram(hour, job, kind, ran)
            totals += histogram(hour, job, "wait", [each.wait for each in group if each.wait is not None])
            if len(ran) < len(group):
                totals.append(Total(hour, job, kind, UNTIMED, len(group) - len(ran), 0.0))
    return totals
