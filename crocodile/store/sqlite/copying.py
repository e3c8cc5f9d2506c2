"""Reading and writing a whole store."""

from collections.abc import Iterator
from sqlite3 import Connection

from msgspec import structs

from crocodile.model.records import Event
from crocodile.store.protocol import Chunk
from crocodile.store.slicing import slices
from crocodile.store.sqlite import jobs, reading, totals
from crocodile.store.sqlite.database import Database, to_json
from crocodile.store.sqlite.ledger import Ledger
from crocodile.store.sqlite.runs import empty_inbox

_AT_ONCE = 1000


def dump(database: Database) -> Iterator[Chunk]:
    database.write(empty_inbox)
    yield Chunk(list(database.read(jobs.read, None).values()), database.read(jobs.memos, ""))
    last_id = 0
    while (chunk := database.read(_runs_after, last_id)).runs:
        yield chunk
        last_id = chunk.runs[-1][0].id
    for rows in _pages(database, "SELECT * FROM events WHERE run_id IS NULL ORDER BY rowid"):
        yield Chunk(job_events=[Event(*row) for row in rows])
    for some in slices(database.write(totals.dump), _AT_ONCE):
        yield Chunk(totals=some)
    for rows in _pages(database, "SELECT * FROM receipts"):
        yield Chunk(receipts=rows)


def _runs_after(db: Connection, last_id: int) -> Chunk:
    ids = [
        run_id for (run_id,) in db.execute("SELECT id FROM runs WHERE id > ? ORDER BY id LIMIT ?", (last_id, _AT_ONCE))
    ]
    return Chunk(runs=[(run, reading.details(db, run.id)) for run in reading.get(db, ids)])


def _pages(database: Database, query: str) -> Iterator[list[reading.Row]]:
    return slices(database.read(lambda db: db.execute(query).fetchall()), _AT_ONCE)


def restore(db: Connection, chunk: Chunk) -> None:
    ledger = Ledger(db)
    for job in chunk.jobs:
        jobs.define(db, [job.definition], None, job.created_at)
        db.execute(
            """UPDATE jobs SET paused = ?, cursor = nullif(?, 'null'), seen = ?, successes = ?, failures = ?,
                   streak = ?, last_success_at = ?, last_run = nullif(?, 'null') WHERE name = ?""",
            (
                *(job.paused, to_json(job.cursor), to_json(job.seen), job.successes, job.failures, job.streak),
                *(job.last_success_at, to_json(job.last_run), job.definition.name),
            ),
        )
    db.executemany("INSERT INTO memos VALUES (?, ?)", chunk.memos.items())
    values = ", ".join("-?" if name == "priority" else "?" for name in reading.RUN_COLUMNS)
    for run, details in chunk.runs:
        db.execute(f"INSERT INTO runs VALUES ({values}, NULL)", structs.astuple(run))
        db.executemany(
            "INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", map(structs.astuple, details.attempts)
        )
        db.executemany("INSERT INTO outputs VALUES (?, ?, ?, ?, ?)", map(structs.astuple, details.outputs))
        ledger.record(details.events)
        ledger.move(run.job, None, run.stage)
    ledger.record(chunk.job_events)
    ledger.totals += chunk.totals
    db.executemany("INSERT INTO receipts VALUES (?, ?, ?)", chunk.receipts)
    ledger.flush()
    totals.file_new(db)
