"""Looking runs up. No query's cost grows with the number of runs kept."""

import math
from bisect import insort
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from sqlite3 import Connection
from typing import Any, TypeVar

from crocodile.model.records import TEXT_SCAN, Attempt, Event, Output, Page, Query, RunDetails, RunRecord, Stage
from crocodile.store.sqlite.database import to_json
from crocodile.store.sqlite.ledger import ARGS, runs_in

Lane = TypeVar("Lane")
Row = tuple[Any, ...]

RUN_COLUMNS = RunRecord.__struct_fields__
_STORED = {name: f"runs.{name}" for name in RUN_COLUMNS} | {"priority": "-rank", "args": ARGS}
_ARRIVED = (
    dict.fromkeys(RUN_COLUMNS, "NULL")
    | dict.fromkeys(("attempt", "starts", "solo", "cancelling"), "0")
    | {name: f"inbox.{name}" for name in ("id", "job", "stage", "created_at", "due_at", "args")}
    | {"origin": "'enqueue'", "priority": "-rank", "ready_at": "due_at"}
)
_SELECT_RUNS = f"""SELECT {", ".join(_STORED.values())} FROM json_each(?1) CROSS JOIN runs ON runs.id = value UNION ALL
                   SELECT {", ".join(_ARRIVED.values())} FROM json_each(?1) CROSS JOIN inbox ON inbox.id = value"""
_SELECT_MATCHING = f"""
    SELECT runs.id FROM json_each(?1) CROSS JOIN runs ON runs.id = value
    WHERE instr(lower({ARGS}), lower(?2)) OR instr(lower(error), lower(?2))
    UNION ALL SELECT id FROM inbox WHERE instr(lower(args), lower(?2))"""


def merge_lanes(heads: Iterable[tuple[Row, Lane]], rows_of: Callable[[Lane], Iterable[Row]], count: int) -> list[Row]:
    """The `count` lowest rows of many sorted lanes, given each lane's first row in order. Reads little past them."""
    best: list[Row] = []
    for head, lane in heads:
        if len(best) == count and head > best[-1]:
            break
        if not best:
            best = list(rows_of(lane))[:count]
            continue
        for row in rows_of(lane):
            if len(best) == count and row > best[-1]:
                break
            insort(best, row)
            del best[count:]
    return best


def get(db: Connection, run_ids: Sequence[int]) -> list[RunRecord]:
    runs = {row[0]: RunRecord(*row) for row in db.execute(_SELECT_RUNS, (to_json(run_ids),))}
    for run in runs.values():
        run.solo, run.cancelling = bool(run.solo), bool(run.cancelling)
    return [runs[run_id] for run_id in run_ids if run_id in runs]


def details(db: Connection, run_id: int) -> RunDetails:
    return RunDetails(
        [Event(*row) for row in db.execute("SELECT * FROM events WHERE run_id = ? ORDER BY rowid", (run_id,))],
        [Attempt(*row) for row in db.execute("SELECT * FROM attempts WHERE run_id = ? ORDER BY starts", (run_id,))],
        [Output(*row) for row in db.execute("SELECT * FROM outputs WHERE run_id = ? ORDER BY starts", (run_id,))],
    )


def search(db: Connection, query: Query) -> Page:
    count = max(TEXT_SCAN, query.limit) if query.text else query.limit
    places = [(-due, -run_id) for due, run_id in _newest(db, query, count + 1)]
    more = places[count - 1] if len(places) > count else None
    ids = [run_id for _, run_id in places[:count]]
    if not query.text:
        return Page(get(db, ids), more)
    matching = {run_id for (run_id,) in db.execute(_SELECT_MATCHING, (to_json(ids), query.text))}
    runs = get(db, [run_id for run_id in ids if run_id in matching][: query.limit])
    return Page(runs, (runs[-1].due_at, runs[-1].id) if len(runs) == query.limit else more)


def _newest(db: Connection, query: Query, count: int) -> list[Row]:
    """Negated (due_at, id), merged from one index range for each job and stage."""
    due, run_id = min(query.before or (math.inf, 0), (math.inf if query.until is None else query.until, 2**62))
    values = {"key": query.key, "since": query.since or -math.inf, "due": due, "id": run_id, "count": count}
    chosen = () if query.jobs is None else (to_json(query.jobs),)
    where = " WHERE name IN (SELECT value FROM json_each(?))" if chosen else ""
    heads = []
    for job, *counts in db.execute(f"SELECT {', '.join(['name', *query.stages])} FROM jobs{where}", chosen).fetchall():
        for stage, size in zip(query.stages, counts, strict=True):
            if size:
                rows, lane = _lane_query(stage, query.key is not None), {**values, "job": job}
                if head := db.execute(rows, {**lane, "count": 1}).fetchone():
                    heads.append((head, (rows, lane)))
    stored = merge_lanes(sorted(heads, key=lambda entry: entry[0]), lambda lane: db.execute(*lane), count)
    arrived = [
        (-due_at, -arrived_id)
        for arrived_id, job, stage, due_at in db.execute("SELECT id, job, stage, due_at FROM inbox")
        if query.key is None and stage in query.stages and (query.jobs is None or job in query.jobs)
        if (query.since or -math.inf) <= due_at and (due_at, arrived_id) < (due, run_id)
    ]
    return sorted(stored + arrived)[:count]


@cache
def _lane_query(stage: Stage, by_key: bool) -> str:
    runs = f"runs INDEXED BY runs_by_key WHERE key = :key AND stage = '{stage}'" if by_key else runs_in(stage)
    lane = f"SELECT -due_at, -id FROM {runs} AND job = :job"
    # Two ranges, as SQLite would not seek by id among the many runs that one bulk enqueue made due together.
    return f"""SELECT * FROM ({lane} AND due_at = :due AND :due >= :since AND id < :id ORDER BY id DESC LIMIT :count)
               UNION ALL
               SELECT * FROM ({lane} AND due_at < :due AND due_at >= :since ORDER BY due_at DESC, id DESC LIMIT :count)
               LIMIT :count"""


def job_events(db: Connection, job: str, limit: int) -> list[Event]:
    query = "SELECT * FROM events WHERE run_id IS NULL AND job = ? ORDER BY rowid DESC LIMIT ?"
    return [Event(*row) for row in db.execute(query, (job, limit))]
