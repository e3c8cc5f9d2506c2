"""The examples in the pages on moving, deployment, alerts and Redis."""

import json
import re
import shlex
import shutil

import pytest
import redis

from crocodile.crontab.importing import plan_import
from crocodile.project.folder import Project
from tests.support.manual import ROOT, examples, shell
from tests.support.waiting import until


def test_the_crontab_becomes_the_job_that_is_shown():
    (job,) = plan_import(Project("/nonexistent"), examples("moving.md", "crontab")[0].encode(), None).new
    assert examples("moving.md", "python")[0] == f"# jobs/{job.name}.py\n{job.source}"


def test_the_steps_from_cron_end_with_every_job_scheduled(project):
    project.write("own", "0 0 29 2 * /bin/true own\n")
    project.write("bin/crontab", '#!/bin/sh\n[ "$1" = -e ] || cat own\n').chmod(0o755)
    project.write("cron.d/shop", "0 0 29 2 * root /bin/sync\n")
    project.write("jobs/refresh_prices.py", examples("moving.md", "python")[1])
    printed = shell(project, examples("moving.md", "sh")[0].replace("/etc/cron.d", "cron.d"))
    assert "3 jobs, 0 problems" in printed
    assert [job["state"] for job in project.json("status")] == ["scheduled"] * 3
    run_id = project.client.enqueue("refresh_prices")
    assert project.client.wait(run_id, 30).state == "succeeded"


def test_the_third_failure_alerts_the_jobs_own_address(project, hook, other_hook):
    def addressed_to(endpoint, text):
        return re.sub(r'"\w+://[^"]+"', f'"{endpoint.url}"', text)

    (settings,), (job,) = examples("alerts.md", "toml"), examples("alerts.md", "python")
    project.configure(settings)
    project.write("jobs/sync_stock.py", job)
    assert "1 job, 0 problems" in project.cli("check").stdout

    project.configure(addressed_to(other_hook, settings))
    project.write("jobs/sync_stock.py", addressed_to(hook, job))
    project.up(env={"SYNC_STOCK_JOB_RETRIES": "0"})
    project.client.enqueue_many("sync_stock", [{}] * 3)
    assert (hook.titles(1), other_hook.titles()) == (["sync_stock failed 3 times"], [])


def test_the_containers_command_logs_lines_like_the_one_shown(project):
    shown = json.loads(examples("deployment.md", "json")[0])
    program, *arguments = json.loads(examples("deployment.md", "dockerfile")[0].partition("CMD ")[2])
    project.job(shown["job"], f"def run(self): print({shown['message']!r})")
    run_id = project.client.enqueue(shown["job"])
    container = project.spawn(*arguments)
    line = json.loads(until(lambda: re.search(r'.*"OUTPUT".*\n', container.log()))[0])
    assert (program, line) == ("crocodile", shown | {"time": line["time"], "run": run_id})


def test_the_line_for_cron_runs_what_is_due(project):
    (line,) = re.findall(r"`\* \* \* \* \* (.*?)`", (ROOT / "docs/deployment.md").read_text())
    project.job("greet", "def run(self): pass")
    run_id = project.client.enqueue("greet")
    command = line.replace("/srv/shop/.venv/bin/", "").replace("/srv/shop", shlex.quote(str(project.root)))
    shell(project, f"cd /; {command}")
    assert project.client.get(run_id).state == "succeeded"


def test_the_unit_is_installed_under_the_name_that_is_enabled(project):
    pretend_sudo = 'sudo() { echo "$@"; [ "$1" != tee ] || cat; }\n'
    printed = shell(project, pretend_sudo + examples("deployment.md", "sh")[0])
    (unit,) = re.findall(r"^tee /etc/systemd/system/(\w+)\.service$", printed, re.MULTILINE)
    assert "\nExecReload=" in printed
    assert re.findall(r"^systemctl .* (\w+)$", printed, re.MULTILINE) == [unit, unit]


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="sqlite3 is not installed")
def test_a_backup_that_was_taken_under_up_can_be_restored(project):
    project.job("greet", "def run(self): return 'hello'")
    supervisor, store = project.up(), project.root / "jobs/.state/store.sqlite3"
    project.cli("greet", "enqueue", "--in", "1h")
    shell(project, examples("deployment.md", "sh")[1].replace("/backups/", ""))
    supervisor.terminate()
    supervisor.wait()
    for ending in ("", "-wal", "-shm"):
        store.with_name(store.name + ending).unlink(missing_ok=True)
    (project.root / "crocodile.sqlite3").rename(store)
    project.cli("greet", "run", "--run", 1)
    assert [run.result for run in project.runs("greet")] == ["hello"]


def test_a_project_moves_to_redis_and_is_removed_from_it(project, shared_redis):
    def example(language, word):
        (text,) = [text for text in examples("redis.md", language) if word in text]
        text = text.replace("redis://queue.internal:6379/0", shared_redis.url)
        return text.replace("redis-cli", f"redis-cli -p {shared_redis.port}")

    project.job("greet", "def run(self): return 'hello'")
    run_id = project.client.enqueue("greet")
    project.configure(example("toml", "prefix"))
    shell(project, example("sh", "store copy"))
    project.cli("tick")
    assert project.client.get(run_id).result == "hello"
    with redis.Redis(port=shared_redis.port) as server:
        assert server.keys("{shop}:*")
        shell(project, example("sh", "unlink"))
        assert server.keys("{shop}:*") == []
