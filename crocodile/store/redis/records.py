"""How runs, jobs and events are written for the scripts, and read back."""

import struct
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, cast

from msgspec import json, msgpack, structs

from crocodile.model.changes import Finish
from crocodile.model.definition import Definition
from crocodile.model.records import (
    STAGES,
    Attempt,
    Event,
    JobRecord,
    LastRun,
    Output,
    Owner,
    RunDetails,
    RunRecord,
    Stage,
)
from crocodile.model.schedule import Cursor

LAST_ID = 2**48 - 1
REF_SIZE, PLACE_SIZE = 6, 14

# The layout is `RUN` in runs.lua: these numbers, four names that end in a zero, three texts after their sizes, and
# the times.
_NUMBERS = struct.Struct(">6s3d2I2?")
_TIMES = struct.Struct(">dd")
_TEXT_SIZES = (2, 4, 1)
# `SUCCESS` in finishing.lua, up to the outcome.
_SUCCESS = struct.Struct(">6sIIdd")
# `JOB` in jobs.lua, without what only the scripts need.
_JOB_NUMBERS = struct.Struct(">9I4x8d24x?")
_PROGRESS = struct.Struct(">dd")
_OUTPUT_SIZES = struct.Struct(">QI")
_decode_outcome = json.Decoder(tuple[float | None, int | None, str | None, str | None]).decode
_decode_definition = json.Decoder(tuple[str | None, Definition]).decode
_decode_owner = json.Decoder(Owner).decode
decode_cursor = json.Decoder(Cursor | None).decode
decode_event = json.Decoder(Event).decode


def to_json(value: object) -> str:
    return json.encode(value).decode()


def pairs(flat: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)


def read_place(place: bytes) -> tuple[float, int]:
    return struct.unpack_from(">d", place)[0], int.from_bytes(place[8:PLACE_SIZE])


def encode_outcome(run: Finish | RunRecord) -> bytes:
    return json.encode((run.cpu or None, run.memory or None, run.result or None, run.error))


def encode_successes(finishes: list[Finish]) -> bytes:
    parts: list[bytes] = []
    for each in sorted(finishes, key=attrgetter("run_id")):
        outcome, ref = encode_outcome(each), each.run_id.to_bytes(REF_SIZE)
        parts += _SUCCESS.pack(ref, each.starts, _TIMES.size + len(outcome), each.started_at, each.finished_at), outcome
    return b"".join(parts)


def _read_texts(packed: bytes, names: int, widths: tuple[int, ...]) -> tuple[list[str], list[bytes], bytes]:
    """Names that end in a zero, texts that follow their sizes, and the rest."""
    *found, rest = packed.split(b"\0", names)
    texts = []
    for width in widths:
        end = width + int.from_bytes(rest[:width])
        texts.append(rest[width:end])
        rest = rest[end:]
    return [name.decode() for name in found], texts, rest


def decode_run(run_id: int, packed: bytes, args: bytes) -> RunRecord:
    priority, created_at, due_at, ready_at, *counters = _NUMBERS.unpack_from(packed)
    (stage, origin, job, owner), (key, reason, progress), rest = _read_texts(packed[_NUMBERS.size :], 4, _TEXT_SIZES)
    (started_at, finished_at), outcome = _TIMES.unpack_from(rest), rest[_TIMES.size :]
    cpu, memory, result, error = _decode_outcome(outcome) if outcome else (None, None, None, None)
    fields: tuple[Any, ...] = (
        *(run_id, job, stage, origin, key.decode() or None, int.from_bytes(priority, signed=True)),
        *(created_at, due_at, ready_at, *counters, owner or None, started_at or None, finished_at or None, cpu, memory),
        *(_PROGRESS.unpack(progress) if progress else (None, None)),
        *(reason.decode() or None, error, result, args.decode()),
    )
    return RunRecord(*fields)


def encode_run(run: RunRecord) -> bytes:
    asked = (run.priority.to_bytes(6, signed=True), run.created_at, run.due_at, run.ready_at)
    counters = (run.attempt, run.starts, run.solo, run.cancelling)
    progress = b"" if run.done is None else _PROGRESS.pack(run.done, run.total)
    texts = ((run.key or "").encode(), (run.reason or "").encode(), progress)
    parts = [
        _NUMBERS.pack(*asked, *counters),
        f"{run.stage}\0{run.origin}\0{run.job}\0{run.owner or ''}\0".encode(),
        *(len(text).to_bytes(width) + text for width, text in zip(_TEXT_SIZES, texts, strict=True)),
        _TIMES.pack(run.started_at or 0, run.finished_at or 0),
        encode_outcome(run),
    ]
    return b"".join(parts)


def encode_output(output: Output) -> bytes:
    return _OUTPUT_SIZES.pack(output.size, len(output.head)) + output.head + output.tail


def decode_details(run_id: int, fields: Sequence[bytes]) -> RunDetails:
    details = RunDetails([], [], [])
    numbered = [(*name.split(b":"), value) for name, value in pairs(fields) if b":" in name]
    for kind, number, value in sorted(numbered, key=lambda field: int(field[1])):
        if kind == b"event":
            details.events.append(decode_event(value))
        elif kind == b"attempt":
            details.attempts.append(json.decode(value, type=Attempt))
        else:
            (size, head_size), text = _OUTPUT_SIZES.unpack_from(value), value[_OUTPUT_SIZES.size :]
            details.outputs.append(Output(run_id, int(number), text[:head_size], text[head_size:], size))
    return details


def event_entry(event: Event) -> tuple[str, int, float, str]:
    return event.job, event.run_id or 0, event.at, to_json(event)


def cursor_text(cursor: Cursor | None) -> str:
    """Cursors are compared as text, in which 5 and 5.0 would differ."""
    if cursor is None:
        return "null"
    times = (None if at is None else float(at) for at in (cursor.anchor, cursor.next, cursor.last))
    return to_json((cursor.key, *times))


def seen_entry(seen: dict[str, int]) -> list[tuple[str, int]]:
    return sorted(seen.items())


def definition_entry(job: Definition, author: str | None, now: float) -> tuple[object, ...]:
    """The arguments of `define_job`."""
    limits = (job.concurrency or 0, *(job.rate_limit or (0, 0)))
    return job.name, now, to_json((author, job)), job.queue, *limits, sorted(set(job.after))


def decode_job(stored: bytes, created_at: bytes, packed: bytes, served_by: list[str]) -> JobRecord:
    author, definition = _decode_definition(stored)
    *counts, successes, failures, streak, last_success_at, last_id, started_at, finished_at, top_priority, paused = (
        _JOB_NUMBERS.unpack_from(packed)
    )
    (last_stage, _, cursor), (_, seen), _ = _read_texts(packed[_JOB_NUMBERS.size :], 3, (4, 4))
    by_stage = dict(zip(STAGES, counts, strict=True))
    return JobRecord(
        definition=definition,
        author=author,
        created_at=float(created_at),
        paused=paused,
        cursor=decode_cursor(cursor),
        counts=by_stage,
        top_priority=int(top_priority) if by_stage["ready"] else None,
        successes=int(successes),
        failures=int(failures),
        streak=int(streak),
        last_success_at=last_success_at or None,
        last_run=LastRun(int(last_id), cast(Stage, last_stage), started_at or None, finished_at) if last_id else None,
        seen=dict(msgpack.decode(seen)) if seen else {},
        served_by=served_by,
    )


def decode_owners(descriptions: list[bytes], beats: list[bytes]) -> list[Owner]:
    return [
        structs.replace(_decode_owner(text), seen_at=float(at)) for text, at in zip(descriptions, beats, strict=True)
    ]
