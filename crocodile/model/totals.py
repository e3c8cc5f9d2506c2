"""Histograms of durations, kept as runs finish, so that no report scans history."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from msgspec import Struct

from crocodile.model.durations import DAY

HOUR = 3600
UNTIMED = -1
_BUCKET_ENDS = [1e-4 * 2 ** (step / 4) for step in range(1, 200)] + [math.inf]


class Total(Struct, array_like=True, gc=False):
    """How many durations of one kind fell in one bucket, and their sum.

    The kinds are the final stages and "retried", all with the attempt's run time, and "wait". The `UNTIMED` bucket
    counts runs with no duration. `hour` or `job` is None where totals were summed over it.
    """

    hour: int | None
    job: str | None
    kind: str
    bucket: int
    count: int
    seconds: float


def hour_of(instant: float) -> int:
    return int(instant // HOUR) * HOUR


def day_of(instant: float) -> int:
    return int(instant // DAY) * DAY


def bucket_of(seconds: float) -> int:
    return bisect_right(_BUCKET_ENDS, seconds)


def histogram(hour: int, job: str, kind: str, durations: list[float]) -> list[Total]:
    """Sorted first, so that the work in Python is for each bucket rather than for each duration."""
    ordered, totals, start = sorted(durations), [], 0
    while start < len(ordered):
        bucket = bucket_of(ordered[start])
        end = bisect_left(ordered, _BUCKET_ENDS[bucket], start + 1)
        totals.append(Total(hour, job, kind, bucket, end - start, sum(ordered[start:end])))
        start = end
    return totals


def stretches(since: float, until: float) -> list[tuple[int, int, int]]:
    """The hours that hold `since`, `until` and all between, in whole days where they make any.

    Each stretch is the length of its periods, the start of the first, and the end of the last.
    """
    start, end = hour_of(since), hour_of(until) + HOUR
    first_day, last_day = day_of(start + DAY - HOUR), day_of(end)
    if first_day >= last_day:
        return [(HOUR, start, end)]
    return [(HOUR, start, first_day), (DAY, first_day, last_day), (HOUR, last_day, end)]


class Spread(Struct, frozen=True):
    count: int
    mean: float | None
    p50: float | None
    p95: float | None


def spread(totals: Iterable[Total]) -> Spread:
    """A percentile is the mean of the bucket it falls in, so it is within 19% of the true one, or 0.1 ms."""
    buckets: dict[int, tuple[int, float]] = {}
    for total in totals:
        if total.bucket != UNTIMED:
            count, seconds = buckets.get(total.bucket, (0, 0.0))
            buckets[total.bucket] = (count + total.count, seconds + total.seconds)
    ordered = [buckets[bucket] for bucket in sorted(buckets)]
    size = sum(count for count, _ in ordered)

    def percentile(share: float) -> float | None:
        passed = 0
        for count, seconds in ordered:
            passed += count
            if passed >= share * size:
                return seconds / count
        return None

    mean = sum(seconds for _, seconds in ordered) / size if size else None
    return Spread(size, mean, percentile(0.5), percentile(0.95))
