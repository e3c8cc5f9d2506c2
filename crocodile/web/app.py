"""Putting the dashboard together."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.types import ASGIApp

from crocodile.client import Client
from crocodile.errors import CrocodileError
from crocodile.web import api, job_pages, metrics, overview, report_pages, run_pages, schedule_form
from crocodile.web.access import Access
from crocodile.web.calls import Call, Site, route, route_path
from crocodile.web.failures import refusal
from crocodile.web.guard import Guard
from crocodile.web.rendering import STATIC

STORE_PATIENCE = 4.0
"""A person or a health check is waiting, and a prompt 503 serves them better than a long silence."""


def _static_file(call: Call) -> Response:
    if call.path["name"] not in {file.name for file in STATIC.iterdir()}:
        raise HTTPException(404)
    # Pages ask for it with a checksum in the query.
    return FileResponse(STATIC / call.path["name"], headers={"Cache-Control": "private, max-age=86400"})


ROUTES = [
    *api.ROUTES,
    *metrics.ROUTES,
    *overview.ROUTES,
    *run_pages.ROUTES,
    *job_pages.ROUTES,
    *report_pages.ROUTES,
    *schedule_form.ROUTES,
    route("GET", "/static/{name}", _static_file),
]


def _no_route(request: Request, _: Exception) -> Response:
    return refusal(request, HTTPException(404, "There is nothing at this address."))


def _wrong_method(request: Request, _: Exception) -> Response:
    """Starlette would name only the methods of the first route with that path."""
    routes = [each for each in ROUTES if each.path_regex.match(route_path(request))]
    allowed = ", ".join(sorted({method for each in routes for method in each.methods or ()}))
    return refusal(request, HTTPException(405, f"This route takes {allowed}.", {"Allow": allowed}))


def build_app(client: Client, access: Access, read_only: bool) -> ASGIApp:
    app = Starlette(
        routes=ROUTES,
        exception_handlers={CrocodileError: refusal, HTTPException: refusal, 404: _no_route, 405: _wrong_method},
    )
    app.state.site = Site(client, read_only)
    return Guard(app, access, read_only)
