"""Sources of the user's own, under a real supervisor."""

import json
import sqlite3
from contextlib import closing

from crocodile.sources.checking import source_problems
from tests.brokers.material import copy_example, listings, source_of
from tests.support.manual import examples
from tests.support.waiting import until


def drop(project, name, body):
    project.write(f"incoming/{name}.json", json.dumps(body))


def test_the_manuals_source_makes_runs_and_shows_its_health(any_project):
    project = any_project
    project.write("spool.py", listings()["spool.py"])
    project.configure(listings()["crocodile.toml"])
    project.job("greet", "def run(self, who): return who")
    project.job("send_welcome", "def run(self, user): return user")
    assert (source_of(project).name, source_of(project).state) == ("inbox", "stopped")

    drop(project, "a", {"job": "greet", "args": {"who": "Ann"}})
    drop(project, "b", {"job": "gret"})
    drop(project, "c", json.loads(examples("extensions.md", "json")[0]))
    supervisor = project.up()
    assert project.runs("greet", 1, state="succeeded")[0].result == "Ann"
    assert [(run.result, run.priority) for run in project.runs("send_welcome", 1, state="succeeded")] == [(7, 5)]
    until(lambda: source_of(project).healthy)
    assert [path.name for path in (project.root / "incoming").iterdir()] == ["b.unreadable"]
    until(lambda: "[inbox] inbox Set aside message 'b.json'" in supervisor.log())

    supervisor.kill()
    until(lambda: source_of(project).state == "stopped")
    shown = project.cli("queues").stdout
    assert "inbox has set aside 1 message" in shown
    assert "Did you mean 'greet'?" in shown


def test_a_source_recovers_from_bad_code_an_error_and_a_crash_before_it_acknowledges(project):
    project.write("spool.py", listings()["spool.py"])
    project.configure(listings()["crocodile.toml"].replace("spool:Spool", "flaky:Flaky"))
    project.job("greet", "def run(self): pass")
    drop(project, "a", {"job": "greet"})
    project.up()
    assert "flaky:Flaky cannot be imported" in until(lambda: source_of(project).error)

    project.write(
        "flaky.py",
        """
        import os
        from spool import Spool

        class Flaky(Spool):
            def open(self):
                if not os.path.exists("go"):
                    raise ConnectionError("the line is down")

            def acknowledge(self, messages):
                if not os.path.exists("crashed"):
                    os.mkdir("crashed")
                    os.kill(os.getpid(), 9)
                super().acknowledge(messages)
        """,
    )
    until(lambda: source_of(project).error == "ConnectionError: the line is down")
    project.release()
    until(lambda: source_of(project).healthy)
    assert (project.root / "crashed").exists()
    assert not list((project.root / "incoming").iterdir())
    assert len(project.runs()) == 1


def test_sources_can_be_checked_without_being_opened(project):
    project.write("spool.py", listings()["spool.py"] + "\n    open = None\nprint('on import', end='')")
    project.job("greet", "def run(self): pass")
    project.configure(
        """
        pools.good.source = {class = "spool:Spool", folder = "in", job = "greet"}
        pools.short.source = {class = "spool:Spool"}
        pools.astray.source = {class = "spool:Spool", folder = "in", job = "gret"}
        """
    )
    problems = dict(source_problems(project.client.project, {"greet"}))
    assert problems.keys() == {"pools.short", "pools.astray"}
    assert "'folder'" in problems["pools.short"]
    assert "Did you mean 'greet'?" in problems["pools.astray"]


def test_the_sql_example_takes_due_unlocked_rows_of_its_queues(project):
    copy_example("sql_table", project)
    rows = {
        1: {"priority": 5},
        2: {"priority": -1, "run_at": "2020-01-01T00:00:00Z"},
        3: {"locked_at": "2020-01-01 00:00:00", "locked_by": "crocodile host:gone pid:1"},
        4: {"queue": "billing"},
        5: {"run_at": "2999-01-01 00:00:00"},
        6: {"locked_at": "2020-01-01 00:00:00", "locked_by": "delayed_job host:web pid:2"},
        7: {"handler": "--- !ruby/object:Delayed::PerformableMethod"},
    }
    with closing(sqlite3.connect(project.root / "app.sqlite3", isolation_level=None, timeout=30)) as db:
        db.executescript((project.root / "schema.sql").read_text())
        for user, columns in rows.items():
            row = {"queue": "mail", "handler": json.dumps({"job": "send_welcome", "args": {"user": user}})} | columns
            db.execute(f"INSERT INTO delayed_jobs ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        project.up()
        runs = sorted(project.runs("send_welcome", 3, state="succeeded"), key=lambda run: run.id)
        assert [(run.args["user"], run.priority) for run in runs] == [(2, 1), (3, 0), (1, -5)]
        until(lambda: source_of(project).set_aside)
        left = db.execute("SELECT id, attempts, failed_at NOT NULL, substr(last_error, 1, 14) FROM delayed_jobs")
        assert left.fetchall() == [(4, 0, 0, None), (5, 0, 0, None), (6, 0, 0, None), (7, 1, 1, "It is not JSON")]
