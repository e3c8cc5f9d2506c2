"""Removing old history, a little at a time."""

from sqlite3 import Connection

from crocodile.model.changes import Retention
from crocodile.model.records import FINAL, RECEIPT_LIFE, Stage
from crocodile.store.sqlite import totals
from crocodile.store.sqlite.database import to_json
from crocodile.store.sqlite.ledger import Ledger, runs_in

_AT_ONCE = 1000
_PARTS_OF_A_RUN = {"runs": "id", **dict.fromkeys(("long_args", "attempts", "outputs", "events"), "run_id")}
_MAY_GO = "id IS NOT json_extract(last_run, '$[0]') AND id < (SELECT max(id) FROM runs)"
_EXPIRED = [
    f"""SELECT id, job, stage FROM jobs CROSS JOIN {runs_in(stage)} AND job = name
            AND {stage} > 0 AND due_at < ?1 AND finished_at < ?1 AND {_MAY_GO} LIMIT ?2"""
    for stage in FINAL
]
_OLDEST = "SELECT * FROM (SELECT id, job, stage, due_at, finished_at FROM {} AND job = ?1 ORDER BY due_at, id LIMIT ?2)"
_SURPLUS = f"""SELECT id, job, stage
               FROM ({_OLDEST.format(runs_in("succeeded"))} UNION ALL {_OLDEST.format(runs_in("skipped"))}
                     ORDER BY due_at, id LIMIT ?2)
               JOIN jobs ON name = job WHERE finished_at < ?3 AND {_MAY_GO}"""


def prune(db: Connection, retention: Retention, now: float) -> bool:
    ledger, room = Ledger(db), _AT_ONCE
    for expired in _EXPIRED:
        room -= _remove(ledger, db.execute(expired, (retention.before, room)).fetchall())
    over = "SELECT name, succeeded + skipped - ?1 FROM jobs WHERE succeeded + skipped > ?1"
    for job, surplus in db.execute(over, (retention.keep_runs,)).fetchall():
        room -= _remove(ledger, db.execute(_SURPLUS, (job, min(room, surplus), retention.settled)).fetchall())

    room -= totals.prune(db, retention.before, now, room)
    leftovers = [
        ("events", "rowid", "run_id IS NULL AND at < ?", retention.before),
        ("receipts", "receipt", "at < ?", now - RECEIPT_LIFE),
    ]
    for table, key, old, limit in leftovers:
        query = f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {old} LIMIT ?)"
        room -= db.execute(query, (limit, room)).rowcount
    return room == 0


def _remove(ledger: Ledger, runs: list[tuple[int, str, Stage]]) -> int:
    if runs:
        ids = to_json([run[0] for run in runs])
        for table, column in _PARTS_OF_A_RUN.items():
            ledger.db.execute(f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))", (ids,))
        for _, job, stage in runs:
            ledger.move(job, stage, None)
    ledger.flush()
    return len(runs)
