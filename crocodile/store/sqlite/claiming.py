"""Choosing ready runs within their jobs' limits, and giving them to an owner."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from crocodile.model.changes import Want
from crocodile.model.records import PENDING, Claim
from crocodile.store.sqlite.database import to_json
from crocodile.store.sqlite.ledger import ARGS, Ledger
from crocodile.store.sqlite.reading import Row, merge_lanes

_LIMITS = "name, coalesce(concurrency - running, 1e9), rate_starts, rate_period, upstream"
# The order in which runs start, and then the rest of a claim.
_RUN = "rank, ready_at, id, job, args, origin, due_at, attempt, starts, solo"
_HEADS = f"""SELECT {_RUN}, ready, {_LIMITS} FROM jobs INDEXED BY jobs_by_head CROSS JOIN runs ON id = head_id
             WHERE queue = ? AND head_id IS NOT NULL AND NOT paused AND coalesce(concurrency - running, 1) > 0
               AND EXISTS (SELECT 1 FROM served WHERE served.owner = ? AND served.job = name)
             ORDER BY head_rank, head_at, head_id"""
_READY = f"""SELECT {_RUN} FROM runs INDEXED BY runs_in_turn
             WHERE job = ? AND stage = 'ready' ORDER BY rank, ready_at, id LIMIT ?"""
_WIDTH = len(_RUN.split(","))


class Claimer:
    def __init__(self, ledger: Ledger, owner: str, now: float) -> None:
        self._ledger, self._db, self._owner, self._now = ledger, ledger.db, owner, now
        self._rated: set[str] = set()
        self._upstream: dict[str, str] = {}
        self.rate_opens_at: float | None = None

    def fill(self, want: Want) -> list[Claim]:
        self._ledger.flush()
        chosen: list[Row] = []
        turns = deque((queue, 0) for queue in want.queues)
        while turns and len(chosen) < want.count:
            queue, given = turns.popleft()
            asked = given + min(want.share, want.count - len(chosen))
            if not turns:
                asked = given + want.count - len(chosen)
            first = merge_lanes(self._heads(queue, asked), self._ready_runs, asked)
            chosen += first[given:]
            if len(first) == asked:
                turns.append((queue, asked))
        return self._claim(chosen) if chosen else []

    def take(self, run_id: int) -> Claim | None:
        self._ledger.flush()
        query = f"SELECT stage, {_LIMITS} FROM runs JOIN jobs ON name = job WHERE id = ?"
        stage, job, *limits = self._db.execute(query, (run_id,)).fetchone() or (None, "")
        if stage not in PENDING or self._room(job, *limits) < 1:
            return None
        self._db.execute(
            "UPDATE runs SET due_at = min(due_at, ?1), ready_at = min(ready_at, ?1) WHERE id = ?2", (self._now, run_id)
        )
        self._ledger.move(job, stage, "ready")
        return self._claim(self._db.execute(f"SELECT {_RUN} FROM runs WHERE id = ?", (run_id,)).fetchall())[0]

    def _heads(self, queue: str, count: int) -> Iterator[tuple[Row, tuple[Row, str, int]]]:
        for row in self._db.execute(_HEADS, (queue, self._owner)):
            head, (ready, job, *limits) = row[:_WIDTH], row[_WIDTH:]
            if (room := min(count, ready, self._room(job, *limits))) > 0:
                yield head, (head, job, room)

    def _ready_runs(self, lane: tuple[Row, str, int]) -> Iterable[Row]:
        head, job, room = lane
        return [head] if room == 1 else self._db.execute(_READY, (job, room))

    def _room(self, job: str, free: float, starts: int | None, period: float, upstream: str | None) -> int:
        if upstream:
            self._upstream[job] = upstream
        if starts is None:
            return int(free)
        self._rated.add(job)
        self._db.execute("DELETE FROM rate_log WHERE job = ? AND at <= ?", (job, self._now - period))
        # Starts far in the future are not counted, as the clock went back; nor removed, as this batch may be old.
        recent = "SELECT count(*), min(at) FROM rate_log WHERE job = ? AND at <= ?"
        used, oldest = self._db.execute(recent, (job, self._now + period + 60)).fetchone()
        opens_at = (self._now if oldest is None else oldest) + period
        self.rate_opens_at = min(opens_at, self.rate_opens_at or opens_at)
        return int(min(free, starts - used))

    def _claim(self, rows: list[Row]) -> list[Claim]:
        claims = [
            Claim(
                run_id, job, args or self._long_args(run_id), origin, due_at, ready_at, tried + 1, starts + 1, solo == 1
            )
            for _, ready_at, run_id, job, args, origin, due_at, tried, starts, solo in rows
        ]
        self._db.execute(
            """UPDATE runs SET stage = 'running', owner = ?, started_at = max(?, ready_at), attempt = attempt + 1,
                   starts = starts + 1, done = NULL, total = NULL, spare = NULL
               WHERE id IN (SELECT value FROM json_each(?))""",
            (self._owner, self._now, to_json([claim.id for claim in claims])),
        )
        for job, count in Counter([claim.job for claim in claims]).items():
            self._ledger.move(job, "ready", "running", count)
        if self._rated or self._upstream:
            self._note_starts(claims)
        return claims

    def _long_args(self, run_id: int) -> str:
        args: str = self._db.execute(f"SELECT {ARGS} FROM runs WHERE id = ?", (run_id,)).fetchone()[0]
        return args

    def _note_starts(self, claims: list[Claim]) -> None:
        for claim in claims:
            if claim.job in self._rated:
                at = max(self._now, claim.ready_at)
                self._db.execute("INSERT INTO rate_log VALUES (?, ?, ?, ?)", (claim.job, at, claim.id, claim.starts))
            if claim.job in self._upstream and claim.starts == 1:
                self._db.execute(
                    """UPDATE jobs SET seen = (SELECT json_group_object(other.name, other.successes)
                           FROM json_each(?) CROSS JOIN jobs AS other ON other.name = value) WHERE name = ?""",
                    (self._upstream[claim.job], claim.job),
                )
