"""A supervisor's batch, applied in one transaction."""

from sqlite3 import Connection

from msgspec import json, structs

from crocodile.model.changes import OVERLAP, PAUSED, Advance, Answer, Batch, Release
from crocodile.model.records import KEPT_OUTPUTS, NewRun
from crocodile.model.schedule import Cursor
from crocodile.store.sqlite.claiming import Claimer
from crocodile.store.sqlite.database import to_json
from crocodile.store.sqlite.finishing import finish_all
from crocodile.store.sqlite.ledger import Ledger, runs_in

_PROMOTED_AT_ONCE = 5000
_OWNED = "id = ? AND starts = ? AND owner = ? AND stage = 'running'"
_TIMED = "runs INDEXED BY runs_timed WHERE (stage = 'delayed' OR stage = 'retrying')"
_WAITING = """(SELECT count(*) FROM runs INDEXED BY runs_waiting
               WHERE job = name AND (origin = 'slot' OR origin = 'after') AND starts = 0 AND finished_at IS NULL)"""
_decode_cursor = json.Decoder(Cursor | None).decode


def exchange(db: Connection, batch: Batch) -> Answer:
    ledger, answer = Ledger(db), Answer()
    _store_reports(ledger, batch)
    if batch.finishes:
        finish_all(ledger, batch.finishes, batch.owner)
    if batch.advances:
        ledger.flush()
        answer.cursors = _advance(ledger, batch.advances, batch.now)
    for release in batch.releases:
        _release(ledger, release, batch)

    known, wake_at = db.execute(
        f"SELECT EXISTS (SELECT 1 FROM owners WHERE id = ?), (SELECT min(ready_at) FROM {_TIMED})", (batch.owner,)
    ).fetchone()
    if wake_at is not None and wake_at <= batch.horizon:
        wake_at = _promote(ledger, batch.horizon)
    claimer = Claimer(ledger, batch.owner, batch.now)
    answer.evicted = not known
    if known and batch.take is not None:
        answer.taken = claimer.take(batch.take)
    answer.claims = [claimer.fill(want) if known else [] for want in batch.wants]
    answer.wake_at = min((at for at in (wake_at, claimer.rate_opens_at) if at is not None), default=None)
    ledger.flush()
    return answer


def _store_reports(ledger: Ledger, batch: Batch) -> None:
    db, owner = ledger.db, batch.owner
    if batch.outputs:
        db.executemany(
            f"REPLACE INTO outputs SELECT id, starts, ?, ?, ? FROM runs WHERE {_OWNED}",
            [(output.head, output.tail, output.size, output.run_id, output.starts, owner) for output in batch.outputs],
        )
        db.executemany(
            "DELETE FROM outputs WHERE run_id = ? AND starts <= ?",
            [(output.run_id, output.starts - KEPT_OUTPUTS) for output in batch.outputs if output.starts > KEPT_OUTPUTS],
        )
    if batch.progress:
        db.executemany(
            f"UPDATE runs SET done = ?, total = ? WHERE {_OWNED}",
            [(step.done, step.total, step.run_id, step.starts, owner) for step in batch.progress],
        )
    if batch.events:
        ledger.record(batch.events)


def _advance(ledger: Ledger, advances: list[Advance], now: float) -> dict[str, Cursor | None]:
    rows = ledger.db.execute(
        f"""SELECT name, coalesce(cursor, 'null'), paused, running + {_WAITING}
            FROM json_each(?) CROSS JOIN jobs ON name = value""",
        (to_json([advance.job for advance in advances]),),
    )
    jobs = {row[0]: row for row in rows}
    refused, cursors, runs = {}, [], []
    for advance in advances:
        job, text, paused, busy = jobs.get(advance.job, (None, "null", False, 0))
        cursor, room = _decode_cursor(text), advance.room
        if job is None or cursor != advance.expected or (advance.early and room is not None and busy >= room):
            refused[advance.job] = cursor
            continue
        cursors.append((to_json(advance.cursor), job))
        for run in advance.runs:
            if run.stage == "skipped":
                runs.append(run)
            elif paused or (room is not None and busy >= room):
                runs.append(_skipped(run, PAUSED if paused else OVERLAP))
            else:
                runs.append(run)
                busy += 1
    ledger.db.executemany("UPDATE jobs SET cursor = ? WHERE name = ?", cursors)
    ledger.insert(runs, now)
    return refused


def _skipped(run: NewRun, reason: str) -> NewRun:
    return structs.replace(run, stage="skipped", reason=reason)


def _release(ledger: Ledger, release: Release, batch: Batch) -> None:
    db = ledger.db
    job = db.execute(f"SELECT seen, {_WAITING} FROM jobs WHERE name = ?", (release.job,)).fetchone()
    if job is None or json.decode(job[0]) != release.expected:
        return
    unblocked = db.execute(
        f"""UPDATE runs SET stage = 'ready', ready_at = max(ready_at, ?3) WHERE id = (
               SELECT id FROM {runs_in("blocked")} AND job = ?1 AND due_at <= ?2
               ORDER BY due_at, id LIMIT 1)""",
        (release.job, batch.horizon, batch.now),
    )
    if unblocked.rowcount:
        ledger.move(release.job, "blocked", "ready")
    elif release.run and not job[1]:
        ledger.insert([release.run], batch.now)
    else:
        return
    db.execute("UPDATE jobs SET seen = ? WHERE name = ?", (to_json(release.seen), release.job))


def _promote(ledger: Ledger, horizon: float) -> float | None:
    """Returns when the next timed run is due."""
    due = ledger.db.execute(
        f"SELECT id, job, stage FROM {_TIMED} AND ready_at <= ? ORDER BY ready_at LIMIT ?", (horizon, _PROMOTED_AT_ONCE)
    ).fetchall()
    ledger.db.executemany("UPDATE runs SET stage = 'ready' WHERE id = ?", [row[:1] for row in due])
    for _, job, stage in due:
        ledger.move(job, stage, "ready")
    following: float | None = ledger.db.execute(f"SELECT min(ready_at) FROM {_TIMED}").fetchone()[0]
    return following
