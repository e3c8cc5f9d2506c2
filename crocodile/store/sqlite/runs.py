"""What clients write: new runs, and changes to them."""

from collections.abc import Sequence
from sqlite3 import Connection

from crocodile.errors import DuplicateKey, QueueFull, UnknownJob
from crocodile.model.changes import Amendment, Room
from crocodile.model.records import FINAL, PENDING, RECEIPT_LIFE, Event, IfExists, NewRun
from crocodile.store.sqlite.ledger import LONG_ARGS, Ledger

INBOX_SIZE = 256
"""When no supervisor empties the inbox, producers do, this often."""


def fits_inbox(run: NewRun) -> bool:
    plain = run.origin == "enqueue" and not run.key and not run.receipt and run.stage in PENDING
    return plain and run.due_at == run.ready_at and len(run.args) < LONG_ARGS


def _unknown(job: str) -> UnknownJob:
    return UnknownJob(f"The store has no job {job!r}. If its file was removed, try again.")


def enqueue_one(db: Connection, run: NewRun, now: float) -> int:
    inserted = db.execute(
        """INSERT OR IGNORE INTO inbox VALUES (
               coalesce((SELECT max(id) FROM inbox), (SELECT max(id) FROM runs), 0) + 1,
               (SELECT name FROM jobs WHERE name = ?), ?, ?, ?, ?, ?)""",
        (run.job, run.stage, -run.priority, now, run.due_at, run.args),
    )
    if not inserted.rowcount:
        raise _unknown(run.job)
    return inserted.lastrowid or 0


def empty_inbox(db: Connection) -> None:
    Ledger(db).flush()


def record(db: Connection, event: Event) -> None:
    ledger = Ledger(db)
    ledger.record([event])
    ledger.flush()


def enqueue(db: Connection, runs: Sequence[NewRun], now: float, if_exists: IfExists, room: Room | None) -> list[int]:
    for job in {run.job for run in runs}:
        if not db.execute("SELECT 1 FROM jobs WHERE name = ?", (job,)).fetchone():
            raise _unknown(job)
    ledger = Ledger(db)
    ledger.flush()
    pending_before = _pending(db, room.queue) if room else 0
    if any(run.key or run.receipt for run in runs):
        ids = [_add_once(ledger, run, now, if_exists) for run in runs]
    else:
        ids = list(ledger.insert(runs, now))
    ledger.flush()
    if room and _pending(db, room.queue) > max(room.limit, pending_before):
        raise QueueFull(room.queue)
    return ids


def _pending(db: Connection, queue: str) -> int:
    query = "SELECT total(delayed + retrying + blocked + ready) FROM jobs WHERE queue = ?"
    return int(db.execute(query, (queue,)).fetchone()[0])


def _add_once(ledger: Ledger, run: NewRun, now: float, if_exists: IfExists) -> int:
    if not run.receipt:
        return _add_by_key(ledger, run, now, if_exists)
    query = "SELECT run_id FROM receipts WHERE receipt = ? AND at > ?"
    if earlier := ledger.db.execute(query, (run.receipt, now - RECEIPT_LIFE)).fetchone():
        return int(earlier[0])
    run_id = _add_by_key(ledger, run, now, if_exists)
    ledger.db.execute("REPLACE INTO receipts VALUES (?, ?, ?)", (run.receipt, run_id, now))
    return run_id


def _add_by_key(ledger: Ledger, run: NewRun, now: float, if_exists: IfExists) -> int:
    query = """SELECT id, stage FROM runs INDEXED BY runs_by_key
               WHERE key = ? AND stage IN ('delayed', 'blocked', 'ready') AND job = ? AND starts = 0"""
    existing = ledger.db.execute(query, (run.key, run.job)).fetchall() if run.key else None
    if not existing:
        return ledger.insert([run], now)[0]
    run_id, stage = max(existing)
    if if_exists == "error":
        raise DuplicateKey(run.key)
    if if_exists == "replace":
        ledger.db.execute(
            "UPDATE runs SET rank = ?, due_at = ?, ready_at = ?, stage = ? WHERE id = ?",
            (-run.priority, run.due_at, run.ready_at, run.stage, run_id),
        )
        ledger.set_args(run_id, run.args)
        ledger.move(run.job, stage, run.stage)
    return int(run_id)


def amend(db: Connection, amendments: Sequence[Amendment]) -> list[int]:
    ledger, applied = Ledger(db), []
    for change in amendments:
        event, ends = change.event, change.stage in FINAL
        updated = db.execute(
            """UPDATE runs SET stage = ?, cancelling = ?, rank = coalesce(-?, rank),
                   due_at = coalesce(?, due_at), ready_at = coalesce(?, ready_at), finished_at = ?,
                   reason = coalesce(?, reason)
               WHERE id = ? AND stage = ? AND starts = ?""",
            (
                *(change.stage, change.cancelling, change.priority, change.due_at, change.ready_at),
                *((event.at, event.text) if ends else (None, None)),
                *(change.run_id, change.stage_was, change.starts_was),
            ),
        )
        if updated.rowcount:
            applied.append(change)
            ledger.move(event.job, change.stage_was, change.stage)
            if change.args is not None:
                ledger.set_args(change.run_id, change.args)
            if ends:
                ledger.count_untimed(event.job, event.at, change.stage)
    ledger.record([change.event for change in applied])
    ledger.flush()
    return [change.run_id for change in applied]
