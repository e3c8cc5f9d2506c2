"""A supervisor's batch as exchange.lua reads it, and its answer."""

from msgspec import msgpack, structs

from crocodile.model.changes import OVERLAP, PAUSED, Answer, Batch, Finish
from crocodile.model.records import KEPT_OUTPUTS, Claim, Origin
from crocodile.model.schedule import Cursor
from crocodile.model.tally import tally, totals_of
from crocodile.store.redis import records, scripts
from crocodile.store.redis.records import cursor_text, seen_entry
from crocodile.store.redis.server import Server
from crocodile.store.slicing import AT_ONCE, slices

_Twins = tuple[list[int], str, Origin, float, float, int, int, bool]
_decode_answer = msgpack.Decoder(tuple[list[list[_Twins]], list[int], list[tuple[str, str]], list[float], bool]).decode


def exchange(server: Server, batch: Batch, refused: list[int]) -> Answer | None:
    """A crowd of advances goes in parts, so that other clients get their turns. Each part takes effect once."""
    if len({finish.run_id for finish in batch.finishes}) < len(batch.finishes):
        return None
    if len(batch.advances) <= AT_ONCE:
        return _send(server, batch, refused, 0)
    bare = Batch(batch.owner, batch.serial, batch.now, batch.horizon)
    first, *middle, last = slices(batch.advances)
    parts = [
        structs.replace(batch, advances=first, releases=[], take=None, wants=[]),
        *(structs.replace(bare, advances=advances) for advances in middle),
        structs.replace(bare, advances=last, releases=batch.releases, take=batch.take, wants=batch.wants),
    ]
    answer, cursors = None, dict[str, Cursor | None]()
    for number, part in enumerate(parts):
        if (answer := _send(server, part, refused, number)) is None:
            return None
        cursors |= answer.cursors
        refused, answer.cursors = answer.refused, cursors
    return answer


def _send(server: Server, batch: Batch, refused: list[int], part: int) -> Answer | None:
    successes = [finish for finish in batch.finishes if finish.stage == "succeeded" and finish.started_at]
    setbacks = [finish for finish in batch.finishes if finish.stage != "succeeded" or not finish.started_at]
    request = {
        "owner": batch.owner,
        "serial": batch.serial,
        "now": batch.now,
        "horizon": batch.horizon,
        "outputs": [(output.run_id, output.starts, output.starts - KEPT_OUTPUTS) for output in batch.outputs],
        "progress": batch.progress,
        "events": list(map(records.event_entry, batch.events)),
        "successes": len(successes),
        "setbacks": list(map(_setback_entry, setbacks)),
        "tallies": tally(batch.finishes),
        "totals": totals_of(batch.finishes),
        "refused": refused,
        "advances": [
            (each.job, cursor_text(each.expected), cursor_text(each.cursor), each.runs, each.early, each.room)
            for each in batch.advances
        ],
        "releases": [(each.job, seen_entry(each.expected), seen_entry(each.seen), each.run) for each in batch.releases],
        "take": batch.take,
        "wants": batch.wants,
    }
    if batch.advances:
        request |= {"paused_reason": PAUSED, "overlap_reason": OVERLAP}
    attachments = [records.encode_successes(successes), *map(records.encode_output, batch.outputs)]
    reply = server.run(scripts.EXCHANGE, request, str(part), attachments=attachments)
    return _read_answer(*reply) if reply else None


def _read_answer(packed: bytes, arguments: list[bytes]) -> Answer:
    given, refused, cursors, wake_at, evicted = _decode_answer(packed)
    texts = map(bytes.decode, arguments)
    claims = [
        [
            Claim(run_id, job, next(texts), origin, due_at, ready_at, attempt, starts, solo)
            for run_ids, job, origin, due_at, ready_at, attempt, starts, solo in each
            for run_id in run_ids
        ]
        for each in given
    ]
    taken = claims.pop()
    stored_cursors = {job: records.decode_cursor(text) for job, text in cursors}
    return Answer(refused, stored_cursors, taken[0] if taken else None, claims, min(wake_at, default=None), evicted)


def _setback_entry(finish: Finish) -> dict[str, object]:
    return {
        "run_id": finish.run_id,
        "starts": finish.starts,
        "stage": finish.stage,
        "attempt": finish.attempt,
        "ready_at": finish.ready_at,
        "started_at": finish.started_at or 0,
        "finished_at": finish.finished_at,
        "solo": finish.solo,
        "reason": finish.reason,
        "record": finish.record and records.to_json(finish.record),
        "outcome": records.encode_outcome(finish).decode(),
    }
