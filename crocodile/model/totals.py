"""Histograms of durations, kept as runs finish, so that no report scans history."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from msgspec import Struct

from crocodile.model.durations import DAY

HOUR = 3600
PERIODS = (HOUR, 6 * HOUR, DAY)
"""Stores keep totals for periods of each of these lengths: for each job, and for all jobs together."""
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


def stretches(start: int, end: int, longest: int = DAY) -> list[tuple[int, int, int]]:
    """The fewest periods that cover these hours. Each stretch is its periods' length, its start and its end."""
    if longest == HOUR:
        return [(HOUR, start, end)] if start < end else []
    shorter = max(length for length in PERIODS if length < longest)
    first, last = -(-start // longest) * longest, end // longest * longest
    if first >= last:
        return stretches(start, end, shorter)
    return [*stretches(start, first, shorter), (longest, first, last), *stretches(last, end, shorter)]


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
