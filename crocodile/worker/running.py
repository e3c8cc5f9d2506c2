"""A run in progress: what `current_run()` gives, and where its printing goes."""

import io
import os
import sys
import threading
import time
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from crocodile.context import ACTIVE_RUN
from crocodile.model.arguments import printable
from crocodile.model.definition import Definition
from crocodile.model.records import MAX_NOTE, Claim
from crocodile.model.times import to_datetime, zone_named
from crocodile.worker.messages import Noted, Printed, Progressed
from crocodile.worker.outbox import Outbox

if TYPE_CHECKING:
    from logging import Logger

_PROGRESS_EVERY = 0.1
_MAX_NOTES = 1000
_SHORT_PRINT, _LONGEST_LINE = 1024, 64 * 1024


class ActiveRun(Struct, eq=False):
    claim: Claim
    definition: Definition
    _outbox: Outbox
    shares_process: bool = False
    stopping: bool = False
    terminated: threading.Event | None = None
    """Set once the job's `terminate()` has returned, which the end of the run waits for."""
    ended: bool = False
    job: Any = None
    interrupt: Callable[[], object] | None = None
    """Ends its coroutine or its command."""
    print_logger: "Logger | None" = None
    cpu: float = 0.0
    memory: int | None = None
    _partial_line: bytes = b""
    _notes: int = 0
    _progress: Progressed | None = None
    _progress_sent_at: float = 0.0

    @property
    def id(self) -> int:
        return self.claim.id

    @property
    def attempt(self) -> int:
        return self.claim.attempt

    @property
    def due_at(self) -> datetime:
        zone = self.definition.timezone
        return to_datetime(self.claim.due_at, zone_named(zone) if zone else None)

    def progress(self, done: float, total: float) -> None:
        already_waiting, self._progress = self._progress, Progressed(self.id, float(done), float(total))
        wait = self._progress_sent_at + _PROGRESS_EVERY - time.monotonic()
        if wait <= 0:
            self._send_progress()
        elif not already_waiting:
            timer = threading.Timer(wait, self._send_progress)
            timer.daemon = True
            timer.start()

    def _send_progress(self) -> None:
        progress, self._progress, self._progress_sent_at = self._progress, None, time.monotonic()
        if progress:
            self._outbox.send(progress)

    def note(self, text: str) -> None:
        self._notes += 1
        if self._notes <= _MAX_NOTES:
            self._outbox.send(Noted(self.id, printable(str(text))[:MAX_NOTE]))
        else:
            print(text)

    def print(self, data: bytes, from_logging: bool = False) -> None:
        if not self.shares_process:
            _write_all(data)
        elif len(data) > _SHORT_PRINT:  # In pieces and at once, so that the supervisor never holds much of a flood.
            for start in range(0, len(data), _LONGEST_LINE):
                self._outbox.send(Printed(self.id, data[start : start + _LONGEST_LINE]))
        elif data:
            self._outbox.post(Printed(self.id, data))
        if self.print_logger and not from_logging:
            for line in data.decode(errors="replace").splitlines():
                self.print_logger.info(line)

    def write(self, data: bytes, from_logging: bool) -> None:
        """Passes on whole lines: `print` writes its text and its newline apart."""
        if from_logging:
            self.print(data, from_logging)
            return
        self._partial_line += data
        if data.endswith(b"\n") or len(self._partial_line) > _LONGEST_LINE:
            self.flush()

    def flush(self) -> None:
        data, self._partial_line = self._partial_line, b""
        if data:
            self.print(data)

    def end(self) -> None:
        if self._partial_line:
            self.flush()
        if self._progress:
            self._send_progress()
        self.ended, self.job, self.interrupt = True, None, None


def _write_all(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]


class _RoutedOutput(io.RawIOBase):
    def __init__(self, fd: int) -> None:
        self._fd, self._pid = fd, os.getpid()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def close(self) -> None:
        """One job must not close the stream of all."""

    def _run(self) -> ActiveRun | None:
        run = ACTIVE_RUN.get(None)
        return run if isinstance(run, ActiveRun) and not run.ended and os.getpid() == self._pid else None

    def write(self, data: Any) -> int:
        if run := self._run():
            # What a logging handler prints must not be handed back to the job's logger.
            from_logging = bool(run.print_logger) and sys._getframe(1).f_globals.get("__name__") == "logging"
            run.write(bytes(data), from_logging)
        else:
            _write_all(bytes(data))
        return len(data)

    def flush(self) -> None:
        if run := self._run():
            run.flush()


def standard_streams(routed: bool) -> tuple[io.TextIOWrapper, io.TextIOWrapper]:
    """Routed streams hand each write to the run that made it. The others write to the descriptors, line by line."""

    def stream(fd: int) -> io.TextIOWrapper:
        raw: Any = _RoutedOutput(fd) if routed else open(fd, "wb", closefd=False)  # noqa: SIM115
        return io.TextIOWrapper(raw, "utf-8", "backslashreplace", line_buffering=not routed, write_through=routed)

    return stream(1), stream(2)
