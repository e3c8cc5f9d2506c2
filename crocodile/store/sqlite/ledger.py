"""Keeping each job's counts, head and totals true to its runs, with one write per job and transaction."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from sqlite3 import Connection

from crocodile.model.records import Event, NewRun, Stage
from crocodile.model.tally import Tally
from crocodile.model.totals import UNTIMED, Total, hour_of
from crocodile.store.sqlite import totals
from crocodile.store.sqlite.database import to_json

ARGS = "coalesce(args, (SELECT args FROM long_args WHERE run_id = runs.id))"
LONG_ARGS = 500

_INDEXED_APART = ("ready", "running", "succeeded")
_NEW_HEAD = """(head_rank, head_at, head_id) = (SELECT rank, ready_at, id FROM runs INDEXED BY runs_in_turn
                   WHERE job = name AND stage = 'ready' ORDER BY rank, ready_at, id LIMIT 1)"""
_TALLY = """successes = successes + ?, failures = failures + ?, streak = streak * ? + ?,
            last_success_at = coalesce(nullif(?, 0), last_success_at), last_run = ?"""
_SPARE = "zeroblob(64)"
_INSERT_TWINS = f"""
    INSERT INTO runs (job, stage, origin, key, rank, due_at, ready_at, reason, created_at, finished_at, args, spare)
    SELECT ?1, ?2, ?3, ?4, -?5, ?6, ?7, ?8, ?9, iif(?2 = 'skipped', ?9, NULL), value, {_SPARE}
    FROM json_each(?10)"""
_all_but_args = attrgetter("job", "stage", "origin", "key", "priority", "due_at", "ready_at", "reason")


def runs_in(stage: Stage) -> str:
    """What follows FROM, for a query that goes on by job and due time."""
    if stage in _INDEXED_APART:
        return f"runs INDEXED BY runs_{stage} WHERE stage = '{stage}'"
    others = " AND ".join(f"stage != '{each}'" for each in _INDEXED_APART)
    return f"runs INDEXED BY runs_other WHERE stage = '{stage}' AND {others}"


@cache
def _job_update(stages: tuple[Stage, ...], has_tally: bool) -> str:
    changes = [f"{stage} = {stage} + ?" for stage in stages] + [_TALLY] * has_tally + [_NEW_HEAD] * ("ready" in stages)
    return f"UPDATE jobs SET {', '.join(changes)} WHERE name = ?"


def _tally_values(tally: Tally) -> tuple[object, ...]:
    goes_on = int(not tally.successes)
    return tally.successes, tally.failures, goes_on, tally.streak, tally.last_success_at, to_json(tally.last_run)


class Ledger:
    """Whoever makes one must `flush` it, since it begins by emptying the inbox."""

    def __init__(self, db: Connection) -> None:
        self.db = db
        self.tallies: dict[str, Tally] = {}
        self.totals: list[Total] = []
        self._counts: dict[str, dict[Stage, int]] = {}
        self._empty_inbox()

    def move(self, job: str, was: Stage | None, now: Stage | None, count: int = 1) -> None:
        counts = self._counts.setdefault(job, {})
        if was:
            counts[was] = counts.get(was, 0) - count
        if now:
            counts[now] = counts.get(now, 0) + count

    def count_untimed(self, job: str, at: float, stage: Stage, count: int = 1) -> None:
        self.totals.append(Total(hour_of(at), job, stage, UNTIMED, count, 0.0))

    def insert(self, runs: Sequence[NewRun], now: float) -> range:
        """Returns their ids."""
        last = 0
        for shared, twins in groupby(runs, _all_but_args):
            args = [run.args if len(run.args) < LONG_ARGS else None for run in twins]
            last = self.db.execute(_INSERT_TWINS, (*shared, now, to_json(args))).lastrowid or 0
            self.move(shared[0], None, shared[1], len(args))
            if shared[1] == "skipped":
                self.count_untimed(shared[0], now, "skipped", len(args))
        ids = range(last - len(runs) + 1, last + 1)
        if long := [(run_id, run.args) for run_id, run in zip(ids, runs, strict=True) if len(run.args) >= LONG_ARGS]:
            self.db.executemany("INSERT INTO long_args VALUES (?, ?)", long)
        return ids

    def set_args(self, run_id: int, args: str) -> None:
        is_long = len(args) >= LONG_ARGS
        self.db.execute("UPDATE runs SET args = ? WHERE id = ?", (None if is_long else args, run_id))
        self.db.execute("DELETE FROM long_args WHERE run_id = ?", (run_id,))
        if is_long:
            self.db.execute("INSERT INTO long_args VALUES (?, ?)", (run_id, args))

    def _empty_inbox(self) -> None:
        if arrived := self.db.execute("SELECT job, stage FROM inbox").fetchall():
            for job, stage in arrived:
                self.move(job, None, stage)
            self.db.execute(
                f"""INSERT INTO runs (id, job, stage, origin, rank, created_at, due_at, ready_at, args, spare)
                   SELECT id, job, stage, 'enqueue', rank, created_at, due_at, due_at, args, {_SPARE} FROM inbox"""
            )
            self.db.execute("DELETE FROM inbox")

    def record(self, events: Sequence[Event]) -> None:
        self.db.executemany(
            """INSERT INTO events SELECT ?1, ?2, ?3, ?4, ?5, ?6
               WHERE ?2 IS NULL OR EXISTS (SELECT 1 FROM runs WHERE id = ?2)""",
            [(event.job, event.run_id, event.at, event.kind, event.by, event.text) for event in events],
        )

    def flush(self) -> None:
        for job, counts in self._counts.items():
            tally = _tally_values(self.tallies.pop(job)) if job in self.tallies else ()
            self.db.execute(_job_update(tuple(counts), bool(tally)), (*counts.values(), *tally, job))
        self._counts.clear()
        if self.totals:
            totals.add(self.db, self.totals)
            self.totals = []
