import os
import re
import shlex
import shutil
import signal
import socket
import subprocess

import httpx
import psutil
import pytest

from crocodile.errors import SettingError
from crocodile.web import server
from tests.support.manual import ROOT, examples
from tests.support.waiting import until
from tests.web.dashboards import add_jobs, printed_address

USUAL_ORIGIN = f"http://127.0.0.1:{server.DEFAULT_PORT}"


def request(method, url, token, **options):
    return httpx.request(method, url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, **options)


def test_web_listens_on_loopback_with_a_token_and_stops_on_ctrl_c(project):
    add_jobs(project)
    process = project.spawn("web", "--port", 0, "--read-only", env={"CROCODILE_WEB_PORT": "tcp://10.0.0.1:80"})
    origin, token = printed_address(process)
    assert len(token) >= 32
    assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
    assert request("GET", f"{origin}/api/jobs", token).status_code == 200
    assert request("GET", f"{origin}/api/jobs", "wrong").status_code == 401
    assert "read-only" in request("POST", f"{origin}/api/runs", token, json={"job": "greet"}).text
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), process.log().count("\n")) == (0, 1)


def test_a_port_in_use_is_one_clear_error(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = project.cli("web", "--port", taken.getsockname()[1], code=1).stderr
    assert "already in use" in error and "--port" in error and "Traceback" not in error


def test_the_port_variable(monkeypatch):
    for value, port in (("tcp://10.0.0.1:80", server.DEFAULT_PORT), ("", server.DEFAULT_PORT), (" 9000 ", 9000)):
        monkeypatch.setenv("CROCODILE_WEB_PORT", value)
        assert server.configured_port() == port
    monkeypatch.setenv("CROCODILE_WEB_PORT", "banana")
    with pytest.raises(SettingError, match="CROCODILE_WEB_PORT"):
        server.configured_port()


def test_up_serves_the_dashboard_and_keeps_its_token_when_the_worker_dies(project):
    add_jobs(project)
    up = project.up("--web", env={"CROCODILE_WEB_PORT": "0"})
    origin, token = printed_address(up)
    run = request("POST", f"{origin}/api/runs", token, json={"job": "greet", "args": {"name": "Ann"}}).json()
    assert project.client.wait(run["id"], 30).result == "Ann"
    assert os.stat(project.root / "jobs/.state/web-token").st_mode & 0o077 == 0

    port = int(origin.rpartition(":")[2])
    children = psutil.Process(up.pid).children(recursive=True)
    next(child for child in children if any(each.laddr.port == port for each in child.net_connections())).kill()
    ((origin, again),) = until(lambda: re.findall(r"(http://\S+)/\?token=(\S+)\n", up.log())[1:])
    assert again == token and request("GET", f"{origin}/", token).status_code == 200
    up.terminate()
    assert up.wait(30) == 0


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_manuals_examples_work_on_the_demo(project):
    ignored = shutil.ignore_patterns(".state", "pids", "logs")
    shutil.copytree(ROOT / "examples/demo", project.root, dirs_exist_ok=True, ignore=ignored)
    command, shown = examples("dashboard.md", "console")[0].splitlines()
    settings = {"CROCODILE_WEB_TOKEN": "fixed", "CROCODILE_WEB_PORT": "0"}
    process = project.spawn(*shlex.split(command, comments=True)[2:], env=settings)
    origin, token = printed_address(process)
    assert process.log() == shown.replace(USUAL_ORIGIN, origin).replace("…", "fixed\n")
    (script,) = examples("api.md", "sh")
    script = script.replace(USUAL_ORIGIN, origin).replace("curl ", "curl --fail-with-body -sS ")
    environment = {"PATH": os.environ["PATH"], "CROCODILE_WEB_TOKEN": token}
    subprocess.run(["sh", "-ec", script], env=environment, check=True)
    assert [run.args["to"] for run in project.client.runs("send_email")] == ["ann@example.com"]
    jobs = request("GET", f"{origin}/api/jobs", token).json()
    assert len(jobs) == 10 and not [job["error"] for job in jobs if job["error"]]
    process.terminate()
    assert process.wait(30) == 0
