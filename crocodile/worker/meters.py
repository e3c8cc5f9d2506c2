"""CPU time and peak memory of one run."""

import os
import sys
from collections.abc import Coroutine, Generator
from contextlib import suppress
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from time import thread_time
from typing import Any

MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_TOO_BRIEF_TO_BLOCK = 2e-5
"""Such a run was on the CPU throughout, so the system need not be asked again."""


class ProcessMeter:
    """For a worker with one run at a time: all that the process and its children use is that run's."""

    def __init__(self) -> None:
        self._peak_reset: int | None = None
        self._peak_before = self._children_peak_before = 0
        with suppress(OSError):  # Linux only. Elsewhere a peak can be told only if it tops all earlier ones.
            self._peak_reset = os.open("/proc/self/clear_refs", os.O_WRONLY)

    def start(self) -> float:
        if self._peak_reset is not None:
            os.write(self._peak_reset, b"5")
            self._peak_before = 0
        own, children = getrusage(RUSAGE_SELF), getrusage(RUSAGE_CHILDREN)
        return own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime

    def stop(self, started: float, elapsed: float) -> tuple[float, int | None]:
        own, children = getrusage(RUSAGE_SELF), getrusage(RUSAGE_CHILDREN)
        peak = max(
            own.ru_maxrss if own.ru_maxrss > self._peak_before else 0,
            children.ru_maxrss if children.ru_maxrss > self._children_peak_before else 0,
        )
        self._peak_before, self._children_peak_before = own.ru_maxrss, children.ru_maxrss
        return own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime - started, peak * MAXRSS_UNIT or None


class ThreadMeter:
    """For runs that share a process, and so its memory."""

    start = staticmethod(thread_time)

    def stop(self, started: float, elapsed: float) -> tuple[float, int | None]:
        return elapsed if 0 <= elapsed < _TOO_BRIEF_TO_BLOCK else thread_time() - started, None


class MeteredCoroutine:
    """Adds up the CPU time of a coroutine's own steps, on an event loop that it shares."""

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self._coroutine = coroutine
        self.cpu = 0.0

    def __await__(self) -> Generator[Any, Any, Any]:
        step: Any = self._coroutine.send
        value = None
        while True:
            began = thread_time()
            try:
                awaited = step(value)
            except StopIteration as done:
                return done.value
            finally:
                self.cpu += thread_time() - began
            try:
                step, value = self._coroutine.send, (yield awaited)
            except BaseException as error:
                step, value = self._coroutine.throw, error
