"""Recording how attempts ended."""

from collections import Counter
from functools import cache
from sqlite3 import Connection

from msgspec import structs

from crocodile.model.changes import Finish
from crocodile.model.records import FINAL
from crocodile.model.tally import tally, totals_of
from crocodile.store.slicing import slices
from crocodile.store.sqlite.database import to_json
from crocodile.store.sqlite.ledger import Ledger

_AT_ONCE = 64
_SHORT_RESULT = 1000
"""A statement is kept with the values that it last had, and there is one for each number of rows."""
_HELD = "id = {} AND starts = {} AND owner = {} AND +stage = 'running'"
# The common case, with many rows in one statement, which then opens each index once. sqlite3 is slow to bind a None.
_SUCCEED = f"""UPDATE runs SET stage = 'succeeded', started_at = coalesce(nullif(column3, 0), started_at),
                   finished_at = column4, cpu = nullif(column5, 0), memory = nullif(column6, 0),
                   result = nullif(column7, ''), solo = 0, cancelling = 0, reason = NULL, error = NULL
               FROM (VALUES {{}}) WHERE {_HELD.format("column1", "column2", "?")}"""
_END = f"""UPDATE runs SET stage = :stage, started_at = coalesce(:started_at, started_at),
               finished_at = iif(:is_final, :finished_at, NULL), cpu = nullif(:cpu, 0), memory = nullif(:memory, 0),
               result = :result, solo = :solo, cancelling = 0, reason = :reason, error = :error, attempt = :attempt,
               ready_at = :ready_at
           WHERE {_HELD.format(":run_id", ":starts", ":owner")} AND (:is_final OR NOT cancelling)"""


class Stale(Exception):
    """Some finish does not hold. Raised, so that the transaction is rolled back."""


def finish_all(ledger: Ledger, finishes: list[Finish], owner: str) -> None:
    db = ledger.db
    _restamp(db, finishes)
    plain, others = list[Finish](), list[Finish]()
    for finish in finishes:
        is_plain = finish.stage == "succeeded" and len(finish.result or "") < _SHORT_RESULT
        (plain if is_plain else others).append(finish)
    changed = sum(_succeed(db, some, owner) for some in slices(plain, _AT_ONCE))
    if changed + (_end(db, others, owner) if others else 0) < len(finishes):
        raise Stale
    for (job, stage), count in Counter([(finish.job, finish.stage) for finish in finishes]).items():
        ledger.move(job, "running", stage, count)
    ledger.tallies |= {each.job: each for each in tally(finishes)}
    ledger.totals += totals_of(finishes)


def _succeed(db: Connection, finishes: list[Finish], owner: str) -> int:
    values: list[object] = []
    for each in finishes:
        values += each.run_id, each.starts, each.started_at or 0, each.finished_at
        values += each.cpu or 0, each.memory or 0, each.result or ""
    return db.execute(_succeed_statement(len(finishes)), [*values, owner]).rowcount


@cache
def _succeed_statement(rows: int) -> str:
    return _SUCCEED.format(", ".join(["(?, ?, ?, ?, ?, ?, ?)"] * rows))


def _end(db: Connection, finishes: list[Finish], owner: str) -> int:
    db.executemany(
        "REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [structs.astuple(finish.record) for finish in finishes if finish.record],
    )
    rows = [structs.asdict(finish) | {"owner": owner, "is_final": finish.stage in FINAL} for finish in finishes]
    return db.executemany(_END, rows).rowcount


def _restamp(db: Connection, finishes: list[Finish]) -> None:
    """A rate counts from when runs really started, which a cold worker makes later than their claim."""
    query = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM rate_log WHERE job = value)"
    if rated := {job for (job,) in db.execute(query, (to_json({finish.job for finish in finishes}),))}:
        db.executemany(
            """UPDATE rate_log SET at = ?1 WHERE job = ?2 AND run_id = ?3 AND at < ?1 - 0.005
                   AND at = (SELECT started_at FROM runs WHERE id = ?3)""",
            [(finish.started_at, finish.job, finish.run_id) for finish in finishes if finish.job in rated],
        )
