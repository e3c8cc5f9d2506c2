"""The supervisor's log: its own lines, and what runs print."""

import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Literal, Protocol

from msgspec import json

from crocodile.model.times import to_iso

Level = Literal["INFO", "WARNING", "ERROR"]
Subject = tuple[str, str, int] | None
"""The pool, the job and the run that a line is about. The job may be empty and the run 0."""

_COLOURS = {"INFO": 32, "WARNING": 33, "ERROR": 31}
_DIM = 2
_LINES_PER_SECOND = 5000
_LONGEST_LINE = 16 * 1024


class Sink(Protocol):
    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class Log:
    """Lines gather until `flush`, which the supervisor calls when it has nothing more urgent to do."""

    def __init__(self, sink: Sink, *, as_json: bool = False, colour: bool = False, bare_output: bool = False) -> None:
        self.bare_output = bare_output and not as_json
        self._sink, self._as_json = sink, as_json
        self._lines: list[bytes] = []
        paint: Callable[[str, int], str] = (
            (lambda text, code: f"\x1b[{code}m{text}\x1b[0m") if colour else (lambda text, _: text)
        )
        self._levels = {"OUTPUT": " " * 7} | {level: paint(f"{level:7}", code) for level, code in _COLOURS.items()}
        self._stamp = lru_cache(2)(lambda at: paint(time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)), _DIM))

    def line(self, level: Level | Literal["OUTPUT"], text: str, subject: Subject = None) -> None:
        self.lines(level, [(text, subject, time.time())])

    def lines(self, level: Level | Literal["OUTPUT"], entries: Iterable[tuple[str, Subject, float]]) -> None:
        """Each entry is a text, what it is about, and when."""
        if self._as_json:
            self._lines += [_json_line(level, *entry) for entry in entries]
            return
        lines, second, stamp = [], 0.0, ""
        for text, subject, at in entries:
            if not 0 <= at - second < 1:
                second, stamp = at // 1, f"{self._stamp(int(at))} {self._levels[level]}"
            pool, job, run = subject or ("", "", 0)
            if run:
                start = f"{stamp} {job}#{run} " if pool == job else f"{stamp} [{pool}] {job}#{run} "
            else:
                start = f"{stamp} {f'[{pool}] ' if pool else ''}{f'{job} ' if job else ''}"
            if "\n" in text:
                text = text.replace("\n", f"\n{start}")
            lines.append(f"{start}{text}\n")
        if lines:
            self._lines.append("".join(lines).encode(errors="backslashreplace"))

    def output(self, text: str, subject: Subject) -> None:
        at = time.time()
        self.lines("OUTPUT", [(line, subject, at) for line in (text.split("\n") if self._as_json else [text])])

    def bare(self, data: bytes) -> None:
        self._lines.append(data)

    def flush(self) -> None:
        if self._lines:
            self._sink.write(b"".join(self._lines))
            self._lines.clear()

    def close(self) -> None:
        self.flush()
        self._sink.close()


def _json_line(level: str, text: str, subject: Subject, at: float) -> bytes:
    pool, job, run = subject or ("", "", 0)
    fields = {"time": to_iso(at), "level": level, "pool": pool or None, "job": job or None, "run": run or None}
    return json.encode({**fields, "message": text}) + b"\n"


class Echo:
    """Puts one source's output in the log line by line, and keeps a flood from drowning the others."""

    def __init__(self, log: Log, subject: Subject) -> None:
        self._log, self._subject = log, subject
        self._partial = b""
        self._second = self._allowed = self._left_out = 0

    def write(self, data: bytes) -> None:
        if self._log.bare_output:
            self._log.bare(data)
            self._partial = b"" if data.endswith(b"\n") else b"\n"
            return
        if (second := int(time.monotonic())) != self._second:
            self._confess()
            self._second, self._allowed = second, _LINES_PER_SECOND
        if self._allowed <= 0:
            self._left_out += len(data)
            return
        whole, newline, self._partial = (self._partial + data).rpartition(b"\n")
        if len(self._partial) > _LONGEST_LINE:
            whole, newline, self._partial = whole + newline + self._partial, b"\n", b""
        count = whole.count(b"\n") + 1 if newline else 0
        if count > self._allowed:
            rest = whole.split(b"\n", self._allowed)[-1]
            whole, self._left_out = whole[: -len(rest) - 1], self._left_out + len(rest) + 1
        if count:
            self._log.output(whole.decode(errors="replace"), self._subject)
        self._allowed -= count + len(data) // 1000

    def _confess(self) -> None:
        if self._left_out:
            self._log.line("WARNING", f"[… {self._left_out:,} bytes of output left out of this log …]", self._subject)
            self._left_out = 0

    def close(self) -> None:
        if self._log.bare_output:
            self._log.bare(self._partial)
        elif self._partial:
            self._log.line("OUTPUT", self._partial.decode(errors="replace"), self._subject)
        self._partial = b""
        self._confess()
