"""Reading and writing a whole store."""

from collections.abc import Iterator

from crocodile.model.records import JobRecord
from crocodile.store.protocol import Chunk
from crocodile.store.redis import reading, records, scripts, totals
from crocodile.store.redis.server import Server
from crocodile.store.slicing import slices


def dump(server: Server) -> Iterator[Chunk]:
    jobs = reading.jobs(server, None)
    yield Chunk(list(jobs.values()), reading.memos(server, ""))
    for run_ids in slices(_run_ids(server)):
        runs = list(reading.runs(server, run_ids))
        yield Chunk(runs=list(zip(runs, reading.details(server, [run.id for run in runs]), strict=True)))
    journals = {entry[records.PLACE_SIZE :].decode() for page in reading.members(server, "journal") for entry in page}
    for job in sorted(journals):
        for page in reading.members(server, f"events:{job}"):
            yield Chunk(job_events=[records.decode_event(entry[records.REF_SIZE :]) for entry in page])
    for some in totals.dump(server):
        yield Chunk(totals=some)
    for page in reading.members(server, "receipts:age"):
        seen = [(entry[records.PLACE_SIZE :].decode(), *records.read_place(entry)) for entry in page]
        yield Chunk(receipts=[(receipt, run_id, at) for receipt, at, run_id in seen])


def _run_ids(server: Server) -> list[int]:
    return sorted({int.from_bytes(ref) for ref, _ in reading.scan(server, "runs")})


def restore(server: Server, chunk: Chunk) -> None:
    for jobs in slices(chunk.jobs):
        _send(server, Chunk(jobs))
    for runs in slices(chunk.runs):
        _send(server, Chunk(runs=runs))
    if chunk.memos or chunk.job_events or chunk.totals or chunk.receipts:
        _send(server, Chunk([], chunk.memos, [], chunk.job_events, chunk.totals, chunk.receipts))
        totals.file_new(server)


def _send(server: Server, chunk: Chunk) -> None:
    runs, attachments, events = [], [], list(chunk.job_events)
    for run, details in chunk.runs:
        fields = {f"attempt:{attempt.starts}": records.to_json(attempt).encode() for attempt in details.attempts}
        fields |= {f"output:{output.starts}": records.encode_output(output) for output in details.outputs}
        runs.append((run.id, run.args, list(fields)))
        attachments += [records.encode_run(run), *fields.values()]
        events += details.events
    request = {
        "jobs": list(map(_job_entry, chunk.jobs)),
        "memos": chunk.memos,
        "runs": runs,
        "events": list(map(records.event_entry, events)),
        "totals": chunk.totals,
        "receipts": chunk.receipts,
    }
    server.run(scripts.RESTORE, request, attachments=attachments)


def _job_entry(job: JobRecord) -> dict[str, object]:
    state = {
        "paused": job.paused,
        "cursor": records.cursor_text(job.cursor),
        "successes": job.successes,
        "failures": job.failures,
        "streak": job.streak,
        "last_success_at": job.last_success_at or 0,
    }
    if last := job.last_run:
        state |= {"last_id": last.id, "last_stage": last.stage}
        state |= {"last_started_at": last.started_at or 0, "last_finished_at": last.finished_at}
    definition = records.definition_entry(job.definition, None, job.created_at)
    return {"definition": definition, "state": state, "seen": records.seen_entry(job.seen)}
