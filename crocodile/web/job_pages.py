"""A job's page, and the form that runs it."""

from itertools import islice

from msgspec import json
from starlette.responses import Response

from crocodile.client.jobs import coming_slots, job_statuses
from crocodile.client.reports import build_report
from crocodile.model.durations import DAY
from crocodile.model.records import Query
from crocodile.web import graph
from crocodile.web.api import read_job
from crocodile.web.calls import Call, route
from crocodile.web.overview import count_runs, recent_runs
from crocodile.web.rendering import render
from crocodile.web.run_pages import FUTURE_RUNS_MIXED_IN, explained
from crocodile.web.timeline import timeline


def run_now_page(call: Call) -> Response:
    job = call.client.catalog.job(call.path["name"]).definition
    signature, args = job.blueprint.signature, job.slot_args
    if "like" in call.query:
        args = call.client.record(call.query["like"]).args
    elif args == "{}" and signature:
        args = json.encode(dict.fromkeys(sorted(signature.required), "")).decode()
    return render(call, "run_form.html", run=None, job=job.name, args=args, signature=signature)


def job_page(call: Call) -> Response:
    job, store = read_job(call), call.client.store
    records = call.client.catalog.jobs()
    layout = graph.lay_out(job.name, {name: each.definition.after for name, each in records.items()})
    related = job_statuses(call.client.catalog, {name: records[name] for name in layout.nodes}) if layout else []
    until = call.now if job.record.counts["delayed"] > FUTURE_RUNS_MIXED_IN else None
    return render(
        call,
        "job.html",
        job=job,
        definition=job.record.definition,
        counts=count_runs(call, [job.record], bool(call.client.catalog.supervisors())),
        slots=list(islice(coming_slots(job.record, call.now), 5)),
        timeline=timeline(call, [job.record], job.name),
        trend=recent_runs(call, job.name, 40),
        figures=build_report(store, call.now, DAY, job.name, call.site.history.get).overall,
        graph=layout,
        node_size=(graph.NODE_WIDTH, graph.NODE_HEIGHT),
        related={each.name: each for each in related},
        runs=explained(call, store.search(Query((job.name,), until=until, limit=12)).runs),
        events=store.job_events(job.name, 8),
    )


ROUTES = [
    route("GET", "/jobs/{name}", job_page, live=True),
    route("GET", "/jobs/{name}/run", run_now_page),
]
