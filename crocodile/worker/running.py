"""A run in progress: what `current_run()` gives, and where its printing goes."""

import os
import threading
import time
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct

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

    def write(self, data: bytes) -> None:
        """Passes on whole lines: `print` writes its text and its newline apart."""
        self._partial_line = line = self._partial_line + data
        if line[-1:] == b"\n" or len(line) > _LONGEST_LINE:
            self.flush()

    def flush(self) -> None:
        data, self._partial_line = self._partial_line, b""
        self.emit(data)
        if self.print_logger:
            for line in data.decode(errors="replace").splitlines():
                self.print_logger.info(line)

    def emit(self, data: bytes) -> None:
        if not self.shares_process:
            write_all(data)
        elif len(data) > _SHORT_PRINT:  # In pieces and at once, so that the supervisor never holds much of a flood.
            for start in range(0, len(data), _LONGEST_LINE):
                self._outbox.send(Printed(self.claim.id, data[start : start + _LONGEST_LINE]))
        elif data:
            self._outbox.post(Printed(self.claim.id, data))

    def end(self) -> None:
        if self._partial_line:
            self.flush()
        if self._progress:
            self._send_progress()
        self.ended, self.job, self.interrupt = True, None, None


def write_all(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]
