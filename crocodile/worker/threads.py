"""Many runs at once in one worker."""

import os
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable

from crocodile.worker.outbox import Outbox

Step = Callable[[], None]


class Threads:
    """Wakes a thread only when it could be of use.

    A thread that takes a run leaves one other awake to stand in. That one gets the interpreter only if the run
    blocks or is long, and then does the same. So quick runs go through one thread, and their outcomes leave in one
    batch, while slow ones fan out at once. The supervisor sends no more runs than the pool has threads.
    """

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        outbox.flush_soon = self._wake_stand_in
        self._ready: deque[Step] = deque()
        self._sleepers: list[threading.Lock] = []
        self._lock = threading.Lock()
        self._stand_in_awake = False

    def submit(self, steps: Iterable[Step]) -> None:
        self._ready.extend(steps)
        self._wake_stand_in()

    def follow_with(self, steps: Iterable[Step]) -> None:
        """From within a step, whose own thread is about to be free."""
        self._ready.extend(steps)

    def _wake_stand_in(self) -> None:
        if self._stand_in_awake:
            return
        with self._lock:
            if self._stand_in_awake:
                return
            self._stand_in_awake = True
            if self._sleepers:
                self._sleepers.pop().release()
                return
        threading.Thread(target=self._serve, name="crocodile-run", daemon=True).start()

    def _serve(self) -> None:
        alarm = threading.Lock()
        alarm.acquire()
        try:
            while True:
                self._stand_in_awake = False
                self._drain()
                with self._lock:
                    self._sleepers.append(alarm)
                alarm.acquire()
        except BaseException:  # A run that nobody reports would hang forever; the end of the worker reports it.
            traceback.print_exc()
            os._exit(1)

    def _drain(self) -> None:
        ready, reports = self._ready, self._outbox.waiting
        while True:
            try:
                step = ready.popleft()
            except IndexError:
                break
            if not self._stand_in_awake and (ready or reports):
                self._wake_stand_in()
            step()
        if reports:
            self._outbox.flush()
