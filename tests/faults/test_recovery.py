"""Faults aimed at one moment each, which a storm meets too seldom to be relied on."""

import os
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.faults.clock import Clock
from tests.support.sandbox import is_alive
from tests.support.waiting import until


@contextmanager
def write_lock(project):
    with closing(sqlite3.connect(project.client.store.location, timeout=30, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def kill_together(*processes):
    for signum in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signum)


def test_a_run_that_was_taken_away_can_come_back_to_the_same_threaded_pool(project):
    project.configure('lease = "500ms"\n[pools.default]\nprocesses = 1\nthreads = 2')
    project.job("wait", "def run(self):\n    mark('began', os.getpid())\n    hold()")
    project.job("block", "def run(self):\n    mark('blocked')\n    hold()")
    frozen = project.up("--name", "frozen", "--only", "wait")
    run = project.client.enqueue("wait")
    project.marks("began", 1)
    # The heir has no room, so the run that it takes over is left for its first owner to claim again.
    project.client.enqueue_many("block", [{}, {}])
    project.up("--name", "heir")
    project.marks("blocked", 2)
    with write_lock(project):  # So that it is not frozen with the lock.
        frozen.send_signal(signal.SIGSTOP)
    until(lambda: project.client.get(run).state == "pending")
    frozen.send_signal(signal.SIGCONT)

    first, second = project.marks("began", 2)
    until(lambda: not is_alive(first))
    project.release()
    assert first != second
    assert project.client.wait(run, 30).state == "succeeded"
    assert frozen.poll() is None


def test_a_worker_that_dies_between_its_import_and_its_first_run_is_not_given_it(project):
    top = "mark('imported', os.getpid())"
    project.job("echo", "def run(self):\n    return 1", top)
    supervisor = project.up()
    project.client.catalog.definition("echo")
    with write_lock(project):
        project.job("echo", "def run(self):\n    return 2", top + "; print('described', end='')")
        until(lambda: "described" in supervisor.log())
        os.kill(spare := int(project.marks("imported")[-1]), signal.SIGKILL)
        until(lambda: not psutil.pid_exists(spare))
    until(lambda: "Loaded" in supervisor.log())
    assert project.client.wait(project.client.enqueue("echo"), 30).result == 2


def test_a_job_whose_import_was_killed_is_soon_loaded_again(project):
    top = "if not os.path.exists('spared'):\n    open('spared', 'w')\n    os.kill(os.getpid(), signal.SIGKILL)"
    project.job("pulse", "interval = 0.05\ndef run(self):\n    mark('ran')", top)
    supervisor = project.up()
    assert project.marks("ran", 1)
    assert "killed by SIGKILL during its import" in supervisor.log()


def test_a_schedule_keeps_its_rhythm_when_the_clock_goes_back_during_an_outage(project):
    clock = Clock(project)
    project.job("pulse", "interval = 0.05\nconcurrency = 9\ndef run(self):\n    mark('ran', time.time())")
    supervisor = project.up()
    project.marks("ran", 1)
    with write_lock(project):
        until(lambda: "write lock" in supervisor.log())
        clock.shift(-3600)
    until(lambda: sum(float(at) < time.time() - 3000 for at in project.marks("ran")) > 5)


def test_a_worker_that_holds_the_interpreter_goes_with_its_supervisor_and_nursery(project):
    project.job("spin", "def run(self):\n    mark('began', os.getpid())\n    re.match('(a+)+b', 'a' * 64)", "import re")
    supervisor = psutil.Process(project.up().pid)
    project.client.enqueue("spin")
    worker = psutil.Process(int(project.marks("began", 1)[0]))
    until(lambda: worker.cpu_times().user > 0.1)
    kill_together(supervisor, worker.parent())
    until(lambda: not is_alive(worker.pid), 10)


def test_a_worker_that_exits_with_status_0_in_a_run_leaves_nothing_running(project):
    body = "mark('left', subprocess.Popen(['sleep', '600'], start_new_session=True).pid)\n    os._exit(0)"
    project.job("quitter", f"retries = 0\ndef run(self):\n    {body}")
    project.up()
    assert project.client.wait(project.client.enqueue("quitter"), 30).reason == "the worker exited with status 0"
    assert not is_alive(project.marks("left", 1)[0])


def test_the_next_supervisor_ends_what_a_killed_family_left_running(project):
    project.job("sleeper", "command = 'setsid sleep 600 & echo $! >> began.marks; wait'")
    supervisor = psutil.Process(project.up().pid)
    project.client.enqueue("sleeper")
    left = project.marks("began", 1)[0]
    (nursery,) = supervisor.children()
    kill_together(supervisor, nursery, *nursery.children())
    project.up()
    project.marks("began", 2)
    assert not is_alive(left)


def test_a_limit_holds_while_one_supervisor_cannot_load_the_job(project):
    project.configure('lease = "1m"')
    top = "if 'CANNOT' in os.environ and os.path.exists('now'):\n    raise ImportError"
    project.job("alone", "concurrency = 1\ndef run(self, wait):\n    mark('began')\n    hold(wait)", top)
    project.up("--name", "sound")
    project.client.enqueue_many("alone", [{"wait": "first"}, {"wait": "go"}, {"wait": "go"}])
    project.marks("began", 1)
    author = project.up("--name", "author", env={"CANNOT": "1"})
    shutil.rmtree(f"{project.client.store.location}-wake")  # A wake-up may be lost, or just late.
    project.release("now")
    author.send_signal(signal.SIGHUP)
    until(lambda: "Broken" in author.log())
    project.release("first")
    project.marks("began", 2)
    assert len(project.runs("alone", state="running")) == 1


def test_a_rate_holds_after_a_wait_for_the_store(project):
    project.configure("[pools.default]\nprocesses = 1\nthreads = 20")
    project.job("rated", "rate_limit = '5/s'\ndef run(self):\n    mark('began', time.time())\n    hold()")
    project.up()
    project.client.enqueue_many("rated", [{}] * 10, due_in=0.3)
    time.sleep(0.1)  # Lets the supervisor learn when to wake; if it has not, the test is merely easier.
    with write_lock(project):
        time.sleep(1.4)
    starts = sorted(map(float, project.marks("began", 10)))
    assert starts[5] - starts[0] > 0.5


def test_a_retry_is_on_time_when_the_machines_clock_is_set_during_the_attempt(any_project):
    project, clock = any_project, Clock(any_project)
    body = "mark('began')\n    hold()\n    assert current_run().attempt == 2"
    project.job("twice", f"backoff = 0.05\ndef run(self):\n    {body}")
    project.up()
    run = project.client.enqueue("twice")
    project.marks("began", 1)
    clock.shift(3600)
    project.release()
    assert project.client.wait(run, 15).state == "succeeded"


def test_a_flood_from_a_threaded_worker_does_not_swell_the_supervisor(project):
    project.configure("[pools.default]\nthreads = 2")
    project.job("flood", "def run(self):\n    for size in [50_000] * 400 + [30_000_000]:\n        print('x' * size)")
    supervisor = psutil.Process(project.up().pid)

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{supervisor.pid}/status").read_text())[1]) * 1024

    before = peak()
    assert project.client.wait(project.client.enqueue("flood"), 30).state == "succeeded"
    assert peak() - before < 10 * 2**20
