import os
import pty
import re
import subprocess

import pytest

from tests.support.sandbox import EXECUTABLE
from tests.support.waiting import until

IDLE = "interval = 10\ndef run(self): pass"


def test_help_shows_where_to_begin(project):
    text = project.cli("--help", cwd="/").stdout
    assert all(word in text for word in ("crocodile new dummy", "history", "import-crontab"))
    assert "--grace" in project.cli("anything", "stop", "--help").stdout


@pytest.mark.parametrize(
    ("args", "code", "hint"),
    [
        (["dumy", "start"], 1, "Did you mean 'dummy'?"),
        (["dumy", "history"], 1, "Did you mean 'dummy'?"),
        (["dumy", "stop"], 1, "Did you mean 'dummy'?"),
        (["dummy", "strat"], 2, "Did you mean 'start'?"),
        (["stauts"], 2, "Did you mean 'status'?"),
        (["start", "dummy"], 2, "crocodile dummy start"),
        (["queued", "start"], 1, "has no schedule"),
        (["dummy", "run", "oops"], 2, "not KEY=VALUE"),
        (["dummy", "run", "x=1"], 1, "takes no arguments"),
        (["dummy", "run", "--args", "[1]"], 2, "must be a JSON object"),
        (["dummy", "enqueue", "--in", "soon"], 2, "expected a duration"),
        (["dummy", "logs", "--run", "99"], 1, "There is no run"),
        (["dummy", "retry", "--run", "1", "--all"], 2, "not both"),
        (["dummy", "cancel", "--run", "1", "--key", "k"], 2, "only one of"),
        (["../dummy", "start"], 1, "cannot be a job's name"),
        (["new", "dummy"], 1, "was left as it is"),
        (["up", "--only", "queued", "dumy"], 1, "Did you mean 'dummy'?"),
        (["up", "--pool", "defalt"], 1, "Did you mean 'default'?"),
        (["status", "-C", "/nowhere"], 1, "not a folder"),
    ],
)
def test_mistakes_get_one_clear_error(project, args, code, hint):
    project.job("dummy", IDLE)
    project.job("queued", "def run(self): pass")
    error = project.cli(*args, code=code).stderr
    assert hint in error
    assert "Traceback" not in error


def test_a_job_may_have_a_commands_name(project):
    project.job("status", IDLE)
    project.cli("status", "run")
    assert project.json("status")[0]["last_run"]["state"] == "succeeded"


@pytest.mark.parametrize(("words", "expected"), [("du", {"dummy"}), ("dummy re", {"restart", "resume", "retry"})])
def test_completion(project, words, expected):
    project.job("dummy", IDLE)
    env = {
        "_CROCODILE_COMPLETE": "bash_complete",
        "COMP_WORDS": f"crocodile {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert {line.split(",")[1] for line in project.cli(env=env).stdout.split()} == expected


def test_colour_on_a_terminal_only(project):
    project.job("dummy", IDLE)
    assert "\x1b[" not in project.cli("dummy", "run").stdout + project.cli("dummy", "history").stdout
    for action in ("run", "history"):
        ours, theirs = pty.openpty()
        subprocess.run(
            [EXECUTABLE, "dummy", action], cwd=project.root, stdout=theirs, check=True, env={"TERM": "xterm"}
        )
        os.close(theirs)
        assert b"\x1b[32m" in os.read(ours, 10_000)
        os.close(ours)


def test_logs_follow_a_running_run(any_project):
    any_project.job("talker", "def run(self):\n    print('before')\n    hold()\n    print('after')")
    any_project.spawn("talker", "run")
    (run,) = any_project.runs("talker", 1, state="running")
    one, every = any_project.spawn("talker", "logs", "-f", "--run", run.id), any_project.spawn("talker", "logs", "-f")
    until(lambda: one.log() == "before\n")
    any_project.release()
    assert (one.wait(), one.log()) == (0, "before\nafter\n")
    any_project.cli("talker", "run")
    until(lambda: every.log().count("before\nafter\n") == 2)


def test_logs_follow_a_run_that_was_due_earlier_and_its_retry(project):
    project.job(
        "talker", "retries = 0\ndef run(self, word):\n    print(word, current_run().attempt)\n    assert word == 'new'"
    )
    backlog = project.client.enqueue("talker", {"word": "old"})
    project.cli("talker", "run", "word=new")
    follower = project.spawn("talker", "logs", "-f")
    until(lambda: "new 1\n" in follower.log())
    project.up()
    until(lambda: "AssertionError" in follower.log())
    project.client.retry(backlog)
    until(lambda: follower.log().count("AssertionError") == 2)
    assert re.findall(r"^\w+ \d$", follower.log(), re.MULTILINE) == ["new 1", "old 1", "old 2"]


def test_one_run_shows_its_arguments_as_they_can_be_typed(project):
    project.job("echo", "def run(self, **args): pass")
    run_id = project.client.enqueue("echo", {"to": None, "urgent": True})
    assert '{"to":null,"urgent":true}' in project.cli("runs", "--run", run_id).stdout


def test_next_shows_the_coming_slots(project):
    project.job("report", "cron = '30 2 * * *'\ntimezone = 'America/New_York'\ndef run(self): pass")
    assert project.json("report", "next", "--from", "2027-03-14T00:00", "--count", 1) == ["2027-03-14T03:00:00-04:00"]
    overridden = project.json(
        "report", "next", "--from", "2027-03-14T00:00", "--count", 1, env={"REPORT_JOB_CRON": "0 5 * * *"}
    )
    assert overridden == ["2027-03-14T05:00:00-04:00"]
    assert len(project.cli("report", "next").stdout.splitlines()) == 5


def test_closing_the_terminal_stops_a_foreground_job(project):
    project.job("dummy", IDLE)
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", EXECUTABLE, "dummy", "start"]
    process = subprocess.Popen(command, cwd=project.root, env=project.env, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    project.runs("dummy", 1, state="succeeded")
    os.close(ours)
    assert process.wait(30) == 0


def test_check_notes_what_will_have_no_effect(project):
    project.job("launch", "start_at = '2001-01-01T00:00'\ndef run(self): pass")
    done = project.cli("check", env={"LAUNCH_JOB_TIMOUT": "5", "LAUNCH_JOB_SERVICE_HOST": "x"})
    assert "launch will not run again" in done.stderr
    assert re.findall(r"Note: (.*)", done.stdout) == ["LAUNCH_JOB_TIMOUT overrides nothing. Did you mean 'timeout'?"]


def test_stop_leaves_a_job_that_up_serves(project):
    project.job("dummy", IDLE)
    assert project.cli("dummy", "stop").stdout == "dummy is not running.\n"
    project.up()
    assert "crocodile dummy pause" in project.cli("dummy", "stop", code=1).stderr
