"""The JSON API. The pages make their changes through it too."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct, json, structs
from starlette.responses import Response

from crocodile.client import Client
from crocodile.client.enqueuing import read_option
from crocodile.client.jobs import JobStatus, job_statuses, status_of
from crocodile.client.reports import Report, build_report, read_span
from crocodile.errors import RunStateError, SettingError, UnknownJob
from crocodile.model.definition import Edit
from crocodile.model.output import read_output
from crocodile.model.records import FINAL, Event, IfExists
from crocodile.model.settings import job_name, whole_number
from crocodile.web.calls import Call, as_json, route
from crocodile.web.searching import next_place, read_filters, search


class RunChanges(Struct, forbid_unknown_fields=True, kw_only=True):
    args: dict[str, Any] | None = None
    priority: int | str | None = None
    due_in: float | str | None = None
    due_at: str | None = None


class RunOptions(RunChanges, kw_only=True):
    key: str | int | None = None
    if_exists: IfExists = "replace"


class NewRunBody(RunOptions, kw_only=True):
    job: str


class NoteBody(Struct, forbid_unknown_fields=True):
    text: str


class ScheduleBody(Struct, forbid_unknown_fields=True):
    settings: dict[str, Any] = {}
    job: str | None = None
    args: dict[str, Any] = {}


# Runs


def list_runs(call: Call) -> Response:
    page = search(call.client, call.query, call.now, 100)
    headers = {"Link": f'<{call.url_with(before=next_place(page))}>; rel="next"'} if page.more else None
    return as_json([run.to_json() for run in call.client.views(page.runs)], headers=headers)


def enqueue(call: Call) -> Response:
    body = call.body(NewRunBody)
    return _created(call, _enqueue(call, body.job, body))


def run_now(call: Call) -> Response:
    """As a person means it: with the schedule's arguments unless others are given, and past any dependency."""
    client, body = call.client, call.body(RunOptions)
    job = client.catalog.definition(call.path["name"], cached=False)
    if body.args is None:
        body.args = json.decode(job.slot_args)
    run_id = _enqueue(call, job.name, body)
    client.store.record(Event(job.name, run_id, call.now, "enqueued", client.actor))
    if job.after and body.due_in is None and body.due_at is None:
        with suppress(RunStateError):  # Its dependencies were met, and it has already started.
            client.move_to_front(run_id)
    return _created(call, run_id)


def _enqueue(call: Call, job: str, body: RunOptions) -> int:
    options: dict[str, Any] = {name: getattr(body, name) for name in RunOptions.__struct_fields__}
    return call.client.enqueue(job, receipt=call.request.headers.get("idempotency-key"), **options)


def _created(call: Call, run_id: int) -> Response:
    return as_json(call.client.get(run_id).to_json(), 201, {"Location": call.url("api", "runs", run_id)})


def get_run(call: Call) -> Response:
    return as_json(call.client.get(call.path["id"]).to_json())


def edit_run(call: Call) -> Response:
    changes = structs.asdict(call.body(RunChanges))
    if all(value is None for value in changes.values()):
        raise SettingError(f"There is nothing to change. Give one of {', '.join(changes)}.")
    return as_json(call.client.edit(call.path["id"], **changes).to_json())


def cancel_run(call: Call) -> Response:
    return as_json(call.client.cancel(call.path["id"]).to_json())


def retry_run(call: Call) -> Response:
    return as_json(call.client.retry(call.path["id"]).to_json())


def move_to_front(call: Call) -> Response:
    return as_json(call.client.move_to_front(call.path["id"]).to_json())


def run_events(call: Call, status: int = 200) -> Response:
    return as_json([entry.to_json() for entry in call.client.journal(call.path["id"])], status)


def add_note(call: Call) -> Response:
    call.client.note(call.path["id"], call.body(NoteBody).text)
    return run_events(call, 201)


def run_output(call: Call) -> Response:
    """What was printed after the place that `start` and `offset` name, and the place to ask from next."""
    finished = call.client.record(call.path["id"]).stage in FINAL
    start, offset = (read_option(name, call.query.get(name, 0), whole_number(0, 2**53)) for name in ("start", "offset"))
    text = ""
    for output in call.client.details(call.path["id"]).outputs:
        if output.starts >= start:
            text += read_output(output, offset if output.starts == start else 0)
            start, offset = output.starts, output.size
    return as_json({"text": text, "start": start, "offset": offset, "finished": finished})


def change_many(change: Callable[..., int], call: Call) -> Response:
    client, given = call.client, call.body(dict[str, str])
    if not given:
        raise SettingError('Give at least one filter, such as {"state": "failed"}.')
    if blank := [name for name, value in given.items() if not value.replace(",", "").strip()]:
        raise SettingError(f"The filter {blank[0]!r} is empty, and would match every run. Fill it in or leave it out.")
    return as_json({"changed": change(client, **read_filters(client, given, call.now))})


# Jobs


def list_jobs(call: Call) -> Response:
    catalog = call.client.catalog
    return as_json([status.to_json() for status in job_statuses(catalog, catalog.jobs())])


def read_job(call: Call) -> JobStatus:
    catalog = call.client.catalog
    return status_of(catalog, catalog.job(call.path["name"]))


def get_job(call: Call) -> Response:
    return as_json(read_job(call).to_json())


def switch_job(switch: Callable[[Client, str], None], call: Call) -> Response:
    switch(call.client, call.path["name"])
    return get_job(call)


def switch_queue(switch: Callable[[Client, str], None], call: Call) -> Response:
    queue = call.path["name"].lower()
    names = [name for name, job in call.client.catalog.jobs().items() if job.definition.queue == queue]
    if not names:
        raise UnknownJob(f"No job is in a queue named {queue!r}.")
    for name in names:
        switch(call.client, name)
    return as_json({"changed": len(names)})


def put_schedule(call: Call) -> Response:
    body = call.body(ScheduleBody)
    edit = Edit(body.settings, job_name(body.job) if body.job else None, json.encode(body.args).decode())
    save_schedule(call, job_name(call.path["name"]), edit)
    return get_job(call)


def delete_schedule(call: Call) -> Response:
    job = call.client.catalog.job(call.path["name"]).definition
    if job.edit is None:
        raise SettingError(f"{job.name} has no stored schedule or override. Its settings come from its file.")
    if job.edit.base:
        jobs = call.client.catalog.jobs()
        if dependants := [name for name, other in jobs.items() if job.name in other.definition.after]:
            raise RunStateError(f"{', '.join(dependants)} would wait for {job.name} for ever. Change that first.")
        call.client.cancel_many(job=job.name, state="pending")
    call.client.catalog.save_edit(job.name, None)
    kind = "schedule deleted" if job.edit.base else "schedule reset"
    call.client.store.record(Event(job.name, None, call.now, kind, call.client.actor))
    return as_json({"job": job.name, "deleted": bool(job.edit.base)})


def save_schedule(call: Call, name: str, edit: Edit) -> None:
    definition = call.client.catalog.save_edit(name, edit)
    call.client.store.record(Event(name, None, call.now, "schedule saved", call.client.actor, definition.words()))


# The project


def stats(call: Call) -> Response:
    return as_json(call.client.stats())


def read_report(call: Call) -> Report:
    if unknown := call.query.keys() - {"job", "since", "by"}:
        raise SettingError(f"A report has no filter {min(unknown)!r}. Use job or since.")
    (job,) = call.client.query(job=call.query.get("job")).jobs or (None,)
    span = read_option("since", call.query.get("since", "24h"), read_span)
    return build_report(call.client.store, call.now, span, job, call.site.history.get)


ROUTES = [
    route("GET", "/api/runs", list_runs),
    route("POST", "/api/runs", enqueue),
    route("POST", "/api/runs/cancel", partial(change_many, Client.cancel_many)),
    route("POST", "/api/runs/retry", partial(change_many, Client.retry_many)),
    route("GET", "/api/runs/{id}", get_run),
    route("PATCH", "/api/runs/{id}", edit_run),
    route("DELETE", "/api/runs/{id}", cancel_run),
    route("POST", "/api/runs/{id}/cancel", cancel_run),
    route("POST", "/api/runs/{id}/retry", retry_run),
    route("POST", "/api/runs/{id}/front", move_to_front),
    route("POST", "/api/runs/{id}/notes", add_note),
    route("GET", "/api/runs/{id}/events", run_events),
    route("GET", "/api/runs/{id}/output", run_output),
    route("GET", "/api/jobs", list_jobs),
    route("GET", "/api/jobs/{name}", get_job),
    route("POST", "/api/jobs/{name}/run", run_now),
    route("POST", "/api/jobs/{name}/pause", partial(switch_job, Client.pause)),
    route("POST", "/api/jobs/{name}/resume", partial(switch_job, Client.resume)),
    route("PUT", "/api/jobs/{name}/schedule", put_schedule),
    route("DELETE", "/api/jobs/{name}/schedule", delete_schedule),
    route("POST", "/api/queues/{name}/pause", partial(switch_queue, Client.pause)),
    route("POST", "/api/queues/{name}/resume", partial(switch_queue, Client.resume)),
    route("GET", "/api/stats", stats),
    route("GET", "/api/report", lambda call: as_json(read_report(call).to_json())),
]
