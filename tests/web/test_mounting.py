import html
import json
import re
import subprocess
import sys

import httpx
import pytest
from starlette.responses import RedirectResponse
from starlette.testclient import TestClient

from crocodile.web import asgi_app, wsgi_app
from tests.support.manual import examples
from tests.support.waiting import accepts, free_port, until
from tests.web.dashboards import add_jobs

PREFIX = "/admin/jobs"
DJANGO_SITE = """
import sys
from django.conf import settings
settings.configure(
    ROOT_URLCONF=__name__, SECRET_KEY="x", ALLOWED_HOSTS=["127.0.0.1"],
    MIDDLEWARE=["django.middleware.common.CommonMiddleware", "django.middleware.csrf.CsrfViewMiddleware"],
)
from django.urls import include, path
from crocodile.web import django_urls

urlpatterns = [path("admin/jobs/", include(django_urls(authorize=lambda request: request.COOKIES.get("user"))))]

if sys.argv[2] == "asgi":
    import uvicorn
    from django.core.asgi import get_asgi_application
    uvicorn.run(get_asgi_application(), port=int(sys.argv[1]), lifespan="off", log_level="warning")
else:
    from django.core.management import execute_from_command_line
    execute_from_command_line(["site", "runserver", "--noreload", sys.argv[1]])
"""
DJANGO_VISITS = """
from types import SimpleNamespace
from django.conf import settings
settings.configure(ROOT_URLCONF="urls", ALLOWED_HOSTS=["testserver"])
from django.test import RequestFactory
from django.urls import resolve

for is_staff in (False, True):
    request = RequestFactory().get("/jobs/api/jobs")
    request.user = SimpleNamespace(is_staff=is_staff)
    found = resolve(request.path)
    print(found.func(request, **found.kwargs).status_code)
"""


def check_mounted(http, project):
    assert http.get(f"{PREFIX}/").status_code == http.get(f"{PREFIX}/api/jobs").status_code == 403
    assert http.get(f"{PREFIX}/healthz").status_code == 200
    http.cookies["user"] = "ann"

    created = http.post(f"{PREFIX}/api/jobs/greet/run", json={"args": {"name": "Zoë"}})
    assert http.get(created.headers["location"]).json()["args"] == {"name": "Zoë"}
    assert [entry.by for entry in project.client.journal(created.json()["id"])] == ["ann"]
    assert "#1" in http.get(f"{PREFIX}/runs", params={"text": "Zoë"}).text

    forged = json.dumps({"job": "greet"})
    for headers in ({"Content-Type": "text/plain"}, {"Content-Type": "application/json", "Origin": "http://x.example"}):
        assert http.post(f"{PREFIX}/api/runs", content=forged, headers=headers).status_code == 403

    assert "Overview" in http.get(PREFIX, follow_redirects=True).text
    pages = "".join(http.get(PREFIX + path).text for path in ("/", "/runs", "/runs/1", "/jobs/digest", "/reports"))
    links = set(re.findall(r'(?:href|src|action|data-call)="([^"#][^"]*)"', pages))
    assert all(link.startswith(f"{PREFIX}/") for link in links)
    fetched = {html.unescape(link) for link in links if "/api/" not in link and "state=" not in link}
    assert len(fetched) > 15 and {http.get(link).status_code for link in fetched} == {200}


def test_under_fastapi(project):
    from fastapi import FastAPI

    async def authorize(request):
        return request.cookies.get("user")

    add_jobs(project)
    app = FastAPI()
    app.mount(PREFIX, asgi_app(authorize=authorize, root=project.root))
    with TestClient(app) as http:
        check_mounted(http, project)


def test_under_flask(project):
    import flask
    from werkzeug.middleware.dispatcher import DispatcherMiddleware

    add_jobs(project)
    app = flask.Flask(__name__)

    def authorize(request):
        with app.request_context(request.scope["wsgi_environ"]):
            return flask.request.cookies.get("user")

    app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {PREFIX: wsgi_app(authorize=authorize, root=project.root)})
    with httpx.Client(transport=httpx.WSGITransport(app), base_url="http://shop.example") as http:
        check_mounted(http, project)


@pytest.mark.parametrize("protocol", ["wsgi", "asgi"])
def test_under_django(project, protocol):
    add_jobs(project)
    port = free_port()
    command = [sys.executable, project.write("site_of_shop.py", DJANGO_SITE), str(port), protocol]
    with subprocess.Popen(command, cwd=project.root, env=project.env) as site:
        try:
            until(lambda: accepts(port) or site.poll() is not None)
            # On a kept connection, `runserver` takes 40 ms more for each response.
            fresh = {"Connection": "close"}
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=fresh, trust_env=False, timeout=30) as http:
                check_mounted(http, project)
                assert http.get(f"{PREFIX}/", headers={"Host": "other.example"}).status_code == 400
        finally:
            site.kill()


def check_manuals_example(http):
    assert http.get("/jobs/api/jobs").status_code == 403
    http.get("/sign-in")
    assert http.get("/jobs/api/jobs").json() == []


def test_the_manuals_example_for_fastapi(project, monkeypatch):
    from fastapi import FastAPI, Request
    from starlette.middleware.sessions import SessionMiddleware

    app = FastAPI()
    app.add_middleware(SessionMiddleware, secret_key="x")

    @app.get("/sign-in")
    def sign_in(request: Request):
        request.session["admin_name"] = "ann"

    monkeypatch.chdir(project.root)
    exec(examples("dashboard.md", "python")[0], {"app": app})
    with TestClient(app) as http:
        check_manuals_example(http)


def test_the_manuals_example_for_flask(project, monkeypatch):
    import flask

    app = flask.Flask(__name__)
    app.secret_key = "x"

    @app.get("/sign-in")
    def sign_in():
        flask.session["admin_name"] = "ann"
        return ""

    monkeypatch.chdir(project.root)
    exec(examples("dashboard.md", "python")[1], {"app": app})
    with httpx.Client(transport=httpx.WSGITransport(app), base_url="http://shop.example") as http:
        check_manuals_example(http)


def test_the_manuals_example_for_django(project):
    project.write("urls.py", examples("dashboard.md", "python")[2])
    printed = subprocess.check_output([sys.executable, "-c", DJANGO_VISITS], cwd=project.root, env=project.env)
    assert printed.split() == [b"403", b"200"]


@pytest.mark.parametrize("make", [asgi_app, wsgi_app])
def test_mounting_requires_authorize(project, make):
    for options in ({}, {"authorize": None}, {"authorize": True}):
        with pytest.raises(TypeError, match="authorize"):
            make(root=project.root, **options)


def test_only_a_clear_yes_lets_a_request_in(project):
    def status(authorize, **options):
        app = asgi_app(authorize=authorize, client=project.client, **options)
        return TestClient(app, raise_server_exceptions=False, follow_redirects=False).get("/api/stats").status_code

    async def no(_):
        return False

    assert status(lambda _: True) == 200
    assert status(no) == status(lambda request: no(request)) == status(lambda _: None) == 403
    assert status(lambda _: RedirectResponse("/login")) == 307
    assert status(lambda _: object()) == status(lambda _: 1 / 0) == 500
    assert status(lambda _: True, allowed_hosts=["shop.example"]) == 403
