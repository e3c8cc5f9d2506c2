"""The histograms behind reports: adding to them, and summing them."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import Literal

from msgspec import structs

from crocodile.model.durations import DAY
from crocodile.model.totals import HOUR, Total, hour_of, stretches

_MOST_UNFILED = 2000
_FILED_AS = {
    "hourly_totals": "start, job",
    "daily_totals": f"start / {DAY} * {DAY}, job",
    "overall_totals": "start, ''",
}
TABLES = tuple(_FILED_AS)
_OF_LENGTH = {HOUR: "hourly_totals", DAY: "daily_totals"}


def add(db: Connection, totals: Sequence[Total]) -> None:
    db.executemany("INSERT INTO new_totals VALUES (?, ?, ?, ?, ?, ?)", map(structs.astuple, totals))
    if db.execute("SELECT max(rowid) > ? FROM new_totals", (_MOST_UNFILED,)).fetchone()[0]:
        file_new(db)


def file_new(db: Connection) -> None:
    for table, place in _FILED_AS.items():
        db.execute(
            f"""INSERT INTO {table} SELECT {place}, kind, bucket, sum(count), sum(seconds) FROM new_totals
                GROUP BY 1, 2, 3, 4
                ON CONFLICT DO UPDATE SET count = count + excluded.count, seconds = seconds + excluded.seconds"""
        )
    db.execute("DELETE FROM new_totals")


def read(
    db: Connection, since: float, until: float, by: Literal["hour", "job"], job: str | None, step: int
) -> list[Total]:
    start, end = hour_of(since), hour_of(until) + HOUR
    if by == "job":
        parts = [(_OF_LENGTH[length], first, last) for length, first, last in stretches(since, until)]
    else:
        parts = [("overall_totals" if job is None else "hourly_totals", start, end)]
    rows = " UNION ALL ".join(_rows(*part, job) for part in [*parts, ("new_totals", start, end)])
    place = f"start / {step} * {step}, NULL" if by == "hour" else "NULL, job"
    query = f"SELECT {place}, kind, bucket, sum(count), sum(seconds) FROM ({rows}) GROUP BY 1, 2, 3, 4"
    return [Total(*row) for row in db.execute(query, {"job": job})]


def _rows(table: str, start: int, end: int, job: str | None) -> str:
    within = f"start >= {start} AND start < {end}"
    if job is None:
        return f"SELECT * FROM {table} WHERE {within}"
    return f"SELECT * FROM {table} WHERE {within} AND job = :job"
