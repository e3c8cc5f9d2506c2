"""The list of runs, and the pages of one run."""

from collections.abc import Sequence

from msgspec import structs
from starlette.responses import RedirectResponse, Response

from crocodile.errors import SettingError, UnknownJob
from crocodile.model.output import read_output
from crocodile.model.records import PENDING, TEXT_SCAN, Page, RunRecord
from crocodile.model.settings import job_name
from crocodile.model.times import to_datetime
from crocodile.web.calls import Call, route
from crocodile.web.overview import count_runs
from crocodile.web.problems import brief_error
from crocodile.web.rendering import render
from crocodile.web.searching import FILTERS, next_place, search

_RUNS_A_PAGE = 50
FUTURE_RUNS_MIXED_IN = 5
"""Lists go by due time, so more of them would push all that has happened off the page."""
_ATTEMPTS_SHOWN, _EVENTS_SHOWN = 10, 50


def explained(call: Call, runs: Sequence[RunRecord]) -> list[RunRecord]:
    """With each blocked run saying what it waits for."""
    blocked = [structs.replace(run, args="{}") for run in runs if run.stage == "blocked"]
    reasons = {view.id: view.reason for view in call.client.views(blocked)}
    return [structs.replace(run, reason=reasons[run.id]) if run.id in reasons else run for run in runs]


def runs_page(call: Call) -> Response:
    catalog, query = call.client.catalog, call.query
    if (text := query.get("text", "")).startswith("#") and text[1:].isdigit():
        return RedirectResponse(call.url("runs", text[1:]), 303)
    jobs = catalog.jobs()
    counted = [
        job
        for name, job in jobs.items()
        if job_name(query.get("job", name)) == name and query.get("queue", "").lower() in ("", job.definition.queue)
    ]
    future = sum(job.counts["delayed"] for job in counted)
    hides_future = future > FUTURE_RUNS_MIXED_IN and query.keys() <= {"job", "queue"}
    page, mistake = Page([], None), None
    try:
        bound = {"until": to_datetime(call.now).isoformat()} if hides_future else {}
        page = search(call.client, query | bound, call.now, _RUNS_A_PAGE)
    except (SettingError, UnknownJob) as error:
        mistake = str(error)
    response = render(
        call,
        "runs.html",
        runs=explained(call, page.runs),
        older=next_place(page),
        mistake=mistake,
        hides_future=hides_future,
        filters={name: query[name] for name in FILTERS if name in query},
        counts=count_runs(call, counted, bool(catalog.supervisors())),
        job_names=list(jobs),
        queue_names=sorted({job.definition.queue for job in jobs.values()}),
        text_scan=TEXT_SCAN,
    )
    response.status_code = 400 if mistake else 200
    return response


def run_page(call: Call) -> Response:
    (run,) = explained(call, [call.client.record(call.path["id"])])
    details = call.client.store.details(run.id)
    outputs = {str(output.starts): output for output in details.outputs}
    output = outputs.get(call.query.get("output", "")) or next(reversed(details.outputs), None)
    return render(
        call,
        "run.html",
        run=run,
        attempts=details.attempts[: -_ATTEMPTS_SHOWN - 1 : -1],
        earlier_attempts=max(0, len(details.attempts) - _ATTEMPTS_SHOWN),
        events=details.events[-_EVENTS_SHOWN:],
        earlier_events=max(0, len(details.events) - _EVENTS_SHOWN),
        outputs=details.outputs,
        output=output,
        printed=read_output(output) if output else "",
        hindrance=_hindrance(call, run),
        supervisor=next((each for each in call.client.store.owners() if each.id == run.owner), None),
    )


def _hindrance(call: Call, run: RunRecord) -> str | None:
    """Why a pending run will not start even when its turn comes."""
    if run.stage not in PENDING:
        return None
    job = call.client.catalog.job(run.job)
    if error := job.definition.error:
        return f"Its job is broken: {brief_error(run.job, error)}"
    if job.paused:
        return "Its job is paused, so it waits until that is resumed."
    return None if call.client.catalog.supervisors() else "No supervisor is running, so it waits until one is started."


def edit_run_page(call: Call) -> Response:
    run = call.client.record(call.path["id"])
    return render(call, "run_form.html", run=run, job=run.job, args=run.args, signature=None)


ROUTES = [
    route("GET", "/runs", runs_page, live=True),
    route("GET", "/runs/{id}", run_page, live=True),
    route("GET", "/runs/{id}/edit", edit_run_page),
]
