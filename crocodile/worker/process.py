"""A worker's life: it obeys its supervisor until the work socket closes."""

import atexit
import faulthandler
import gc
import heapq
import io
import os
import select
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from types import FrameType

from crocodile.errors import CrocodileError
from crocodile.model.records import Claim
from crocodile.project.folder import Project
from crocodile.project.tracebacks import format_error
from crocodile.worker import sweep
from crocodile.worker.environment import Environment, import_target
from crocodile.worker.executor import Executor
from crocodile.worker.messages import ORDERS, READ_SIZE, Call, Describe, Described, Reply, SetUp, Stop, Unframer, Work
from crocodile.worker.outbox import Outbox
from crocodile.worker.streams import standard_streams
from crocodile.worker.threads import Threads
from crocodile.worker.waiting import SPIN, earliest_start


class Terminated(BaseException):
    """Raised in a run on SIGTERM, so that its `finally` blocks get their turn."""


def serve(project: Project, work: socket.socket, control: socket.socket) -> None:
    os.chdir(project.root)
    atexit._clear()
    del sys.argv[1:]  # A job may call the main() of a script that parses them.
    _Worker(project, work, control).run()
    atexit._run_exitfuncs()
    # The worker ends with os._exit, which would drop what jobs wrote to files that they keep open.
    files = [
        each for each in gc.get_objects() if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    ]
    for file in files:
        with suppress(OSError, ValueError):
            file.flush()


class _Worker:
    def __init__(self, project: Project, work: socket.socket, control: socket.socket) -> None:
        self._work, self._control = work, control
        self._outbox = Outbox(work)
        self._environment = Environment(project)
        self._executor: Executor | None = None
        self._has_executor = threading.Event()
        self._threads: Threads | None = None
        self._orders, self._dismissed = Unframer(ORDERS), threading.Event()
        self._claimed: list[tuple[float, int, list[Claim]]] = []
        """A heap, by when they may start."""
        self._pid = os.getpid()

    def run(self) -> None:
        # Routed until it is known that runs will not share this process: a logging handler made on import keeps
        # the stream that it found.
        sys.stdout, sys.stderr = standard_streams(routed=True)
        faulthandler.enable(2)
        signal.signal(signal.SIGTERM, self._on_sigterm)
        threading.Thread(target=self._watch_control, name="crocodile-control", daemon=True).start()
        while not self._threads and not self._dismissed.is_set():
            self._obey()
        if self._threads:
            self._threads.submit([partial(self._listen, self._threads)])
        self._dismissed.wait()

    def _obey(self) -> None:
        try:
            data = self._work.recv(READ_SIZE)
        except ConnectionError:
            data = b""
        if not data:
            self._dismissed.set()
        for order in self._orders.feed(data):
            if isinstance(order, Work):
                self._take(order)
            elif isinstance(order, Describe):
                self._describe(order.files)
            elif isinstance(order, Call):
                threading.Thread(target=self._call, args=(order,), daemon=True).start()

    def _listen(self, threads: Threads) -> None:
        """A step like a run, so that the thread which receives runs goes straight on to start them."""
        assert self._executor
        self._outbox.flush()
        while not self._dismissed.is_set():
            wait = self._claimed[0][0] - SPIN - time.monotonic() if self._claimed else None
            if wait is not None and wait <= 0:
                start, _, claims = heapq.heappop(self._claimed)
                runs = [partial(self._executor.execute, claim, start) for claim in claims]
                threads.follow_with([*runs, partial(self._listen, threads)])
                return
            if wait is None or select.select([self._work], [], [], wait)[0]:
                self._obey()

    def _describe(self, files: list[str]) -> None:
        with suppress(CrocodileError):  # Each file's error will say so.
            self._environment.set_up()
        self._outbox.send(SetUp())
        for file in files:
            self._outbox.send(Described(self._environment.describe(file)))
        os.chdir(self._environment.project.root)

    def _take(self, work: Work) -> None:
        executor = self._executor or self._begin(work)
        executor.skew = work.skew
        for definition in work.definitions:
            executor.definitions[definition.name] = definition
        if self._threads is None:
            for claim in work.claims:
                executor.execute(claim, earliest_start(claim.ready_at, work))
                self._outbox.flush()
            return
        by_time: dict[float, list[Claim]] = {}
        for claim in work.claims:
            by_time.setdefault(earliest_start(claim.ready_at, work), []).append(claim)
        for instant, claims in by_time.items():
            heapq.heappush(self._claimed, (instant, id(claims), claims))

    def _begin(self, work: Work) -> Executor:
        shared = work.threads > 1
        sys.stdout, sys.stderr = standard_streams(routed=shared)
        self._threads = Threads(self._outbox) if shared else None
        executor = self._executor = Executor(self._environment, self._outbox, self._threads, work.daemon)
        self._has_executor.set()
        return executor

    def _call(self, call: Call) -> None:
        try:
            if call.needs_setup:
                self._environment.set_up()
            self._outbox.send(Reply(call.id, import_target(call.target)(self._environment, *call.args), None))
        except BaseException as error:
            self._outbox.send(
                Reply(call.id, None, str(error) if isinstance(error, CrocodileError) else format_error(error))
            )

    def _watch_control(self) -> None:
        orders = Unframer(ORDERS)
        with suppress(OSError):
            while data := self._control.recv(READ_SIZE):
                for order in orders.feed(data):
                    if isinstance(order, Stop) and self._has_executor.wait(5) and self._executor:
                        self._executor.stop(order)
        # The supervisor is dead. The nursery does this too, unless it died with it.
        try:
            sweep.kill_all(self._pid, {sweep.WORKER_MARK: os.environ.get(sweep.WORKER_MARK, "")})
        finally:
            sweep.signal_group(self._pid, signal.SIGKILL)

    def _on_sigterm(self, signum: int, _: FrameType | None) -> None:
        signal.signal(signum, signal.SIG_DFL)
        if self._executor and self._executor.active and not self._threads and os.getpid() == self._pid:
            raise Terminated("the worker got SIGTERM")
        os.kill(os.getpid(), signum)
