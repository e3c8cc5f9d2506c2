"""A worker's standard streams."""

import io
import os
import sys
from functools import partial
from typing import Any

from crocodile.context import ACTIVE_RUN
from crocodile.worker.running import ActiveRun, write_all


class ForkWatch:
    """Tells a copy that job code has forked from the process that made this, with no system call."""

    def __init__(self) -> None:
        self.in_copy = False
        os.register_at_fork(after_in_child=partial(setattr, self, "in_copy", True))


class _RoutedOutput(io.RawIOBase):
    closed = False
    """One job must not close the stream of all."""

    def __init__(self, fd: int) -> None:
        self._fd, self._forks = fd, ForkWatch()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def close(self) -> None:
        pass

    def write(self, data: Any) -> int:
        run = ACTIVE_RUN.get(None)
        if type(run) is not ActiveRun or run.ended or self._forks.in_copy:
            write_all(bytes(data))
        elif run.print_logger and sys._getframe(1).f_globals.get("__name__") == "logging":
            run.emit(bytes(data))  # What a logging handler prints must not be handed back to the job's logger.
        else:
            run.write(data)
        return len(data)

    def flush(self) -> None:
        run = ACTIVE_RUN.get(None)
        if type(run) is ActiveRun and not self._forks.in_copy:
            run.flush()


def standard_streams(routed: bool) -> tuple[io.TextIOWrapper, io.TextIOWrapper]:
    """Routed streams hand each write to the run that made it. The others write to the descriptors, line by line."""

    def stream(fd: int) -> io.TextIOWrapper:
        raw: Any = _RoutedOutput(fd) if routed else open(fd, "wb", closefd=False)  # noqa: SIM115
        return io.TextIOWrapper(raw, "utf-8", "backslashreplace", line_buffering=not routed, write_through=routed)

    return stream(1), stream(2)
