"""The histograms behind reports: adding to them, and summing them."""

import math
from collections.abc import Sequence
from itertools import product
from sqlite3 import Connection
from typing import Literal

from msgspec import structs

from crocodile.model.durations import DAY
from crocodile.model.totals import HOUR, PERIODS, Total, day_of, hour_of, stretches

_SCOPES = list(product(PERIODS, (False, True)))
_COLUMNS = "start, job, kind, bucket, count, seconds"
_KEY = "length, overall, start, job, kind, bucket"
_OR_ADD = "ON CONFLICT DO UPDATE SET count = count + excluded.count, seconds = seconds + excluded.seconds"


def add(db: Connection, totals: Sequence[Total]) -> None:
    db.executemany(f"INSERT INTO new_totals VALUES (?, ?, ?, ?, ?, ?) {_OR_ADD}", map(structs.astuple, totals))


def file_new(db: Connection, before: float = math.inf, most: int = -1) -> int:
    """Returns how many were filed."""
    chosen = "FROM new_totals WHERE start < ?1 ORDER BY start, job, kind, bucket LIMIT ?2"
    db.executemany(
        f"""INSERT INTO totals SELECT ?3, ?4, start / ?3 * ?3, iif(?4, '', job), kind, bucket, sum(count), sum(seconds)
            FROM (SELECT * {chosen}) GROUP BY 3, 4, 5, 6 {_OR_ADD}""",
        [(before, most, *scope) for scope in _SCOPES],
    )
    key = "start, job, kind, bucket"
    return db.execute(f"DELETE FROM new_totals WHERE ({key}) IN (SELECT {key} {chosen})", (before, most)).rowcount


def prune(db: Connection, before: float, now: float, most: int) -> int:
    """By whole days, so that periods of every length agree. Returns how many rows were filed or removed."""
    old = f"SELECT {_KEY} FROM totals WHERE length = ? AND overall = ? AND start < ? LIMIT ?"
    done = file_new(db, hour_of(now), most)
    for scope in _SCOPES:
        done += db.execute(
            f"DELETE FROM totals WHERE ({_KEY}) IN ({old})", (*scope, day_of(before), most - done)
        ).rowcount
    return done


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
