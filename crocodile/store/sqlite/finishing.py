"""Recording how attempts ended."""

from collections import Counter
from functools import cache
from itertools import chain
from sqlite3 import Connection

from msgspec import structs

from crocodile.model.changes import Finish
from crocodile.model.records import FINAL
from crocodile.model.tally import tally, totals_of
from crocodile.store.slicing import slices
from crocodile.store.sqlite.database import to_json
from crocodile.store.sqlite.ledger import Ledger
from crocodile.store.sqlite.reading import Row

_AT_ONCE = 64
# sqlite3 is slow to bind a None, so 0 and '' stand for it.
_ENDING = """started_at = coalesce(nullif(column3, 0), started_at), finished_at = nullif(column4, 0),
             cpu = nullif(column5, 0), memory = nullif(column6, 0), result = nullif(column7, ''), cancelling = 0"""
_HELD = "id = column1 AND starts = column2 AND owner = ? AND +stage = 'running'"
_SUCCEED = f"""UPDATE runs SET {_ENDING}, stage = 'succeeded', solo = 0, reason = NULL, error = NULL
               FROM (VALUES {{}}) WHERE {_HELD}"""
_SET_BACK = f"""UPDATE runs SET {_ENDING}, stage = column8, attempt = column9, ready_at = column10, solo = column11,
                    reason = column12, error = column13
                FROM (VALUES {{}}) WHERE {_HELD} AND (column4 OR NOT cancelling)"""


class Stale(Exception):
    """Some finish does not hold. Raised, so that the transaction is rolled back."""


def finish_all(ledger: Ledger, finishes: list[Finish], owner: str) -> None:
    db = ledger.db
    _restamp(db, finishes)
    successes = [
        (f.run_id, f.starts, f.started_at or 0, f.finished_at, f.cpu or 0, f.memory or 0, f.result or "")
        for f in finishes
        if f.stage == "succeeded"
    ]
    changed = _update(db, _SUCCEED, successes, owner)
    if len(successes) < len(finishes):
        changed += _set_back(db, [finish for finish in finishes if finish.stage != "succeeded"], owner)
    if changed < len(finishes):
        raise Stale
    for (job, stage), count in Counter([(finish.job, finish.stage) for finish in finishes]).items():
        ledger.move(job, "running", stage, count)
    ledger.tallies |= {each.job: each for each in tally(finishes)}
    ledger.totals += totals_of(finishes)


def _set_back(db: Connection, finishes: list[Finish], owner: str) -> int:
    db.executemany(
        "REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [structs.astuple(finish.record) for finish in finishes if finish.record],
    )
    rows = [
        (
            *(f.run_id, f.starts, f.started_at or 0, f.finished_at if f.stage in FINAL else 0),
            *(f.cpu or 0, f.memory or 0, f.result or "", f.stage, f.attempt, f.ready_at, f.solo, f.reason, f.error),
        )
        for f in finishes
    ]
    return _update(db, _SET_BACK, rows, owner)


def _update(db: Connection, statement: str, rows: list[Row], owner: str) -> int:
    """Many rows in one statement, which then opens each index once. Returns how many runs it changed."""
    changed = 0
    for some in slices(rows, _AT_ONCE):
        changed += db.execute(_with_values(statement, len(some), len(some[0])), [*chain(*some), owner]).rowcount
    return changed


@cache
def _with_values(statement: str, rows: int, columns: int) -> str:
    return statement.format(", ".join([f"({', '.join('?' * columns)})"] * rows))


def _restamp(db: Connection, finishes: list[Finish]) -> None:
    """A rate counts from when runs really started, which a cold worker makes later than their claim."""
    query = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM rate_log WHERE job = value)"
    if rated := {job for (job,) in db.execute(query, (to_json({finish.job for finish in finishes}),))}:
        db.executemany(
            """UPDATE rate_log SET at = ?1 WHERE job = ?2 AND run_id = ?3 AND at < ?1 - 0.005
                   AND at = (SELECT started_at FROM runs WHERE id = ?3)""",
            [(finish.started_at, finish.job, finish.run_id) for finish in finishes if finish.job in rated],
        )
