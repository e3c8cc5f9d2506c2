"""Recording how attempts ended."""

from collections import Counter
from sqlite3 import Connection

from msgspec import structs

from crocodile.model.changes import Finish
from crocodile.model.records import FINAL
from crocodile.model.tally import tally, totals_of
from crocodile.store.sqlite.database import to_json
from crocodile.store.sqlite.ledger import Ledger

# sqlite3 is slow to bind a None, so 0 and '' stand for it.
_END = """UPDATE runs SET started_at = coalesce(nullif(?4, 0), started_at), finished_at = ?5, cpu = nullif(?6, 0),
              memory = nullif(?7, 0), result = nullif(?8, ''), cancelling = 0, {}
          WHERE id = ?1 AND starts = ?2 AND owner = ?3 AND stage = 'running'"""
_SUCCEED = _END.format("stage = 'succeeded', solo = 0, reason = NULL, error = NULL")
_SET_BACK = _END.format("stage = ?9, attempt = ?10, ready_at = ?11, solo = ?12, reason = ?13, error = ?14")
_SET_BACK += " AND (?5 IS NOT NULL OR NOT cancelling)"


class Stale(Exception):
    """Some finish does not hold. Raised, so that the transaction is rolled back."""


def finish_all(ledger: Ledger, finishes: list[Finish], owner: str) -> None:
    db = ledger.db
    _restamp(db, finishes)
    successes = [
        (f.run_id, f.starts, owner, f.started_at or 0, f.finished_at, f.cpu or 0, f.memory or 0, f.result or "")
        for f in finishes
        if f.stage == "succeeded"
    ]
    changed = db.executemany(_SUCCEED, successes).rowcount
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
            *(f.run_id, f.starts, owner, f.started_at or 0, f.finished_at if f.stage in FINAL else None),
            *(f.cpu or 0, f.memory or 0, f.result or "", f.stage, f.attempt, f.ready_at, f.solo, f.reason, f.error),
        )
        for f in finishes
    ]
    return db.executemany(_SET_BACK, rows).rowcount


def _restamp(db: Connection, finishes: list[Finish]) -> None:
    """A rate counts from when runs really started, which a cold worker makes later than their claim."""
    query = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM rate_log WHERE job = value)"
    if rated := {job for (job,) in db.execute(query, (to_json({finish.job for finish in finishes}),))}:
        db.executemany(
            """UPDATE rate_log SET at = ?1 WHERE job = ?2 AND run_id = ?3 AND at < ?1 - 0.005
                   AND at = (SELECT started_at FROM runs WHERE id = ?3)""",
            [(finish.started_at, finish.job, finish.run_id) for finish in finishes if finish.job in rated],
        )
