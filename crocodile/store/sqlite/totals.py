"""The histograms behind reports: adding to them, and summing them."""

from collections.abc import Sequence
from itertools import product
from sqlite3 import Connection
from typing import Literal

from msgspec import structs

from crocodile.model.durations import DAY
from crocodile.model.totals import HOUR, PERIODS, Total, day_of, hour_of, stretches

_MOST_UNFILED = 2000
_SCOPES = list(product(PERIODS, (False, True)))
_COLUMNS = "start, job, kind, bucket, count, seconds"
_KEY = "length, overall, start, job, kind, bucket"


def add(db: Connection, totals: Sequence[Total]) -> None:
    db.executemany("INSERT INTO new_totals VALUES (?, ?, ?, ?, ?, ?)", map(structs.astuple, totals))
    if db.execute("SELECT max(rowid) > ? FROM new_totals", (_MOST_UNFILED,)).fetchone()[0]:
        file_new(db)


def file_new(db: Connection) -> None:
    db.executemany(
        """INSERT INTO totals SELECT ?1, ?2, start / ?1 * ?1, iif(?2, '', job), kind, bucket, sum(count), sum(seconds)
           FROM new_totals GROUP BY 3, 4, 5, 6
           ON CONFLICT DO UPDATE SET count = count + excluded.count, seconds = seconds + excluded.seconds""",
        _SCOPES,
    )
    db.execute("DELETE FROM new_totals")


def prune(db: Connection, before: float, most: int) -> int:
    """By whole days, so that periods of every length agree. Returns how many rows went."""
    file_new(db)
    old = f"SELECT {_KEY} FROM totals WHERE length = ? AND overall = ? AND start < ? LIMIT ?"
    removed = 0
    for scope in _SCOPES:
        removed += db.execute(
            f"DELETE FROM totals WHERE ({_KEY}) IN ({old})", (*scope, day_of(before), most - removed)
        ).rowcount
    return removed


def dump(db: Connection) -> list[Total]:
    """Those of each job and hour, from which the others follow."""
    file_new(db)
    return [Total(*row) for row in db.execute(f"SELECT {_COLUMNS} FROM totals WHERE length = {HOUR} AND overall = 0")]


def read(
    db: Connection, since: float, until: float, by: Literal["hour", "job"], job: str | None, step: int
) -> list[Total]:
    start, end, overall = hour_of(since), hour_of(until) + HOUR, by == "hour" and job is None
    parts = [_filed(*stretch, overall, job) for stretch in stretches(start, end, step if by == "hour" else DAY)]
    parts.append(f"new_totals WHERE start >= {start} AND start < {end} AND (:job IS NULL OR job = :job)")
    rows = " UNION ALL ".join(f"SELECT {_COLUMNS} FROM {part}" for part in parts)
    place = f"start / {step} * {step}, NULL" if by == "hour" else "NULL, job"
    query = f"SELECT {place}, kind, bucket, sum(count), sum(seconds) FROM ({rows}) GROUP BY 1, 2, 3, 4"
    return [Total(*row) for row in db.execute(query, {"job": job})]


def _filed(length: int, start: int, end: int, overall: bool, job: str | None) -> str:
    within = f"length = {length} AND start >= {start} AND start < {end}"
    if job is None:
        return f"totals WHERE overall = {int(overall)} AND {within}"
    # A seek for each period, rather than a scan of every job's rows.
    starts = f"SELECT DISTINCT start FROM totals WHERE overall = 1 AND {within}"
    return f"totals WHERE overall = 0 AND length = {length} AND start IN ({starts}) AND job = :job"
