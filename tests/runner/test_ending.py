"""Timeouts, cancellation and recovery: work really stops, and nothing is orphaned."""

import os
import signal

import psutil
import pytest

from tests.support.sandbox import is_alive
from tests.support.waiting import until

SWALLOW = "while True:\n        try: time.sleep(9)\n        except BaseException: pass"
SILENT_SOCKET = "import socket; pair = socket.socketpair(); pair[0].recv(1)"
HOLD_THE_GIL = "import re; re.match('(a*)*b', 'a' * 99)"


@pytest.mark.parametrize("stuck", ["time.sleep(99)", SILENT_SOCKET, SWALLOW, HOLD_THE_GIL])
def test_a_timeout_really_stops_the_work(project, stuck):
    body = f"""\
timeout = 0.6
retries = 1
backoff = 0
def run(self):
    if current_run().attempt == 2:
        return [os.path.exists(f"/proc/{{pid}}/cwd") for pid in Path("pids.marks").read_text().split()]
    mark("pids", subprocess.Popen(["sleep", "99"], start_new_session=True).pid)
    {stuck}"""
    project.configure("[pools.default]\nprocesses = 1")
    project.job("stuck", body)
    project.up()
    run = project.client.wait(project.client.enqueue("stuck"), 30)
    assert (run.state, run.result) == ("succeeded", [False])
    assert project.client.journal(run.id)[0].text == "timed out after 600ms"


def test_a_slow_import_does_not_count_against_the_timeout(project):
    project.configure("[pools.default]\nmax_runs = 1")
    project.job("heavy", "timeout = 0.4\ndef run(self): pass", top="time.sleep(0.6)")
    ids = project.client.enqueue_many("heavy", [{}] * 2)
    project.cli("tick")
    assert [project.client.get(each).attempt for each in ids] == [1, 1]


def test_on_failure_follows_a_timeout(project):
    project.job(
        "slow",
        "timeout = 0.1\nasync def run(self): await asyncio.sleep(99)\ndef on_failure(self, error): mark('e', isinstance(error, TimeoutError))",
    )
    project.cli("slow", "run", code=1)
    assert project.marks("e") == ["True"]


def test_cancel_calls_terminate_and_sets_stopping(any_project):
    any_project.job(
        "polite",
        """
        def terminate(self): mark("steps", "terminate")
        def run(self):
            mark("steps", "began")
            while not current_run().stopping: time.sleep(0.01)
        """,
    )
    any_project.up()
    run_id = any_project.client.enqueue("polite")
    any_project.marks("steps", 1)
    assert "Cancelled 1 run" in any_project.cli("polite", "cancel").stdout
    assert any_project.client.get(run_id).state == "cancelled"
    assert any_project.marks("steps", 2) == ["began", "terminate"]
    assert "cancelled" in [entry.kind for entry in any_project.client.journal(run_id)]


@pytest.mark.parametrize("threads", [1, 4])
def test_a_run_that_heeds_stopping_at_once_still_gets_its_whole_terminate(project, threads):
    project.configure(f"[pools.default]\nthreads = {threads}")
    project.job(
        "eager",
        """
        def terminate(self):
            hold("returned.marks")
            print("cleaned up")
        def run(self):
            mark("began")
            while not current_run().stopping: pass
            mark("returned")
        """,
    )
    project.up()
    run_id = project.client.enqueue("eager")
    project.marks("began", 1)
    project.client.cancel(run_id)
    assert project.client.wait(run_id, 30).state == "cancelled"
    assert project.client.output(run_id) == "cleaned up\n"


@pytest.mark.parametrize("threads", [1, 4])
def test_cancel_ends_all_that_a_command_started(project, threads):
    project.configure(f"[pools.default]\nthreads = {threads}")
    project.job(
        "tree", """command = "(setsid sleep 99 & echo $! >> pids.marks); sleep 99 & echo $! >> pids.marks; wait" """
    )
    project.up()
    run_id = project.client.enqueue("tree")
    pids = project.marks("pids", 2)
    project.cli("tree", "cancel", "--run", run_id)
    assert not any(map(is_alive, pids))


def test_a_stuck_thread_costs_its_neighbours_no_attempt(project):
    project.configure("[pools.default]\nprocesses = 1\nthreads = 4")
    project.job("stuck", "timeout = 0.6\nretries = 0\ndef run(self): time.sleep(99)")
    project.job("neighbour", "retries = 0\ndef run(self):\n    mark('began')\n    hold()")
    neighbour, stuck = project.client.enqueue("neighbour"), project.client.enqueue("stuck")
    project.up()
    assert project.client.wait(stuck, 30).reason == "timed out after 600ms"
    project.marks("began", 2)
    project.release()
    run = project.client.wait(neighbour, 30)
    assert (run.state, run.attempt) == ("succeeded", 1)


def test_runs_that_share_a_crash_are_attempted_again_and_the_culprit_fails(any_project):
    any_project.configure("[pools.default]\nprocesses = 1\nthreads = 8")
    any_project.job(
        "mixed", "retries = 0\ndef run(self, crash):\n    time.sleep(0.1 if crash else 0.3)\n    if crash: os._exit(9)"
    )
    any_project.client.enqueue_many("mixed", [{"crash": n == 2} for n in range(7)])
    any_project.cli("tick")
    assert [run.state for run in any_project.runs()] == ["succeeded"] * 2 + ["failed"] + ["succeeded"] * 4


def test_the_nursery_can_be_killed(project):
    project.job("work", "backoff = 0\ndef run(self):\n    mark('pids', os.getpid())\n    hold()")
    process = project.up()
    run_id = project.client.enqueue("work")
    (worker,) = project.marks("pids", 1)
    psutil.Process(process.pid).children()[0].kill()
    project.marks("pids", 2)
    assert not is_alive(worker)
    project.release()
    assert project.client.wait(run_id, 30).state == "succeeded"


def test_a_frozen_supervisor_is_replaced_and_its_result_refused(any_project):
    any_project.configure("lease = '1s'")
    any_project.job(
        "work",
        "concurrency = 1\ndef run(self):\n    mark('pids', os.getpid())\n    hold(f'go{current_run().attempt}')\n    return current_run().attempt",
    )
    frozen = any_project.up("--name", "a")
    run_id = any_project.client.enqueue("work")
    any_project.marks("pids", 1)
    any_project.freeze(frozen)
    any_project.up("--name", "b")
    any_project.marks("pids", 2)
    any_project.release("go1")
    os.kill(frozen.pid, signal.SIGCONT)
    until(lambda: "refused" in frozen.log())
    assert any_project.client.get(run_id).state == "running"
    any_project.release("go2")
    assert any_project.client.wait(run_id, 30).result == 2
    assert any_project.client.stats()["running"] == 0


def test_a_slow_run_is_never_taken_from_a_living_owner(any_project):
    any_project.configure("lease = '1s'")
    any_project.job("slow", "def run(self):\n    mark('began')\n    time.sleep(2.5)")
    any_project.up("--name", "a")
    any_project.up("--name", "b")
    assert any_project.client.wait(any_project.client.enqueue("slow"), 30).attempt == 1
    assert len(any_project.marks("began")) == 1
