"""Work other than runs that must not happen in the supervisor: alerts, callbacks, sources, the dashboard."""

from collections.abc import Callable
from itertools import count
from typing import Any

from crocodile.model.outcomes import describe_exit
from crocodile.supervisor.children import Child, Family
from crocodile.supervisor.log import Echo, Log, Subject
from crocodile.supervisor.loop import Timer
from crocodile.worker.messages import Call, Reply, Report

OnReply = Callable[[Any, str | None], object]
"""Gets the value, and the error if there was one."""

_IDLE_LIFE = 30.0


class Errand:
    """One worker, started on demand, that makes calls side by side.

    A target is "module:function"; the function gets the worker's `Environment`, then the arguments.
    """

    def __init__(
        self, family: Family, log: Log, subject: Subject, patience: float | None, needs_setup: bool = True
    ) -> None:
        self.pending: dict[int, OnReply] = {}
        self._family, self._patience, self._needs_setup = family, patience, needs_setup
        self._echo = Echo(log, subject)
        self._ids = count()
        self._runner: _Runner | None = None
        self._timer = Timer(family.loop, self.end)

    def call(self, target: str, args: list[Any], on_reply: OnReply) -> None:
        if self._runner is None or self._runner.is_gone:
            self._runner = _Runner(self._family, self._echo, self._answered)
        call = Call(next(self._ids), target, args, self._needs_setup)
        self.pending[call.id] = on_reply
        self._runner.calls.add(call.id)
        self._runner.child.send(call)
        self._timer.cancel()
        if self._patience:
            self._timer.after(self._patience)

    def end(self) -> None:
        self._timer.cancel()
        runner, self._runner = self._runner, None
        if runner and not runner.is_gone:
            (runner.child.kill if runner.calls else runner.child.dismiss)()

    def _answered(self, call: int, value: object, error: str | None) -> None:
        on_reply = self.pending.pop(call)
        if not self.pending and self._runner:
            self._timer.after(_IDLE_LIFE)
        on_reply(value, error)


class _Runner:
    def __init__(self, family: Family, echo: Echo, on_answer: Callable[[int, object, str | None], None]) -> None:
        self.calls: set[int] = set()
        self.is_gone = False
        self._echo, self._on_answer = echo, on_answer
        self.child = Child(family, self)

    def on_output(self, data: bytes) -> None:
        self._echo.write(data)

    def on_reports(self, reports: list[Report]) -> None:
        self.child.drain_output()
        for report in reports:
            if isinstance(report, Reply):
                self.calls.remove(report.id)
                self._on_answer(report.id, report.value, report.error)

    def on_exit(self, code: int) -> None:
        self._echo.close()
        self.is_gone = True
        for call in self.calls:
            self._on_answer(call, None, f"its worker {describe_exit(code)}")
