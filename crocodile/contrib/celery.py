"""Run a task on an existing Celery cluster, and wait for it."""

import sys
import threading
import uuid
from contextlib import suppress
from typing import Any, cast

from celery import Celery, states
from celery.backends.base import DisabledBackend
from celery.exceptions import TimeoutError as StillRunning

from crocodile.context import current_run
from crocodile.errors import Abort
from crocodile.job import CrocodileJob
from crocodile.project.loading import read_hook
from crocodile.project.tracebacks import summarize_error
from crocodile.worker.running import ActiveRun

_LOOK_EVERY = 0.25
_REPLY_PATIENCE = 1.0


class TaskFailed(Exception):
    """What `on_failure` receives. `remote` is the task's own exception, as far as Celery could rebuild it."""

    def __init__(self, message: str, remote: object) -> None:
        super().__init__(message)
        self.remote = remote


class CeleryJob(CrocodileJob):
    """The run's arguments are the task's keyword arguments, and its result is the run's."""

    app: Any = None
    task: Any = None
    """The task's name."""
    options: Any = None
    """For `apply_async`, such as {"queue": "reports"}. The job's own `queue` and `priority` are Crocodile's."""

    _revoking: threading.Lock
    _revoked: set[str]

    def __new__(cls) -> "CeleryJob":
        # Not in __init__, which a subclass may replace.
        job = super().__new__(cls)
        job._revoking, job._revoked = threading.Lock(), set()
        return job

    def run(self, /, **args: Any) -> Any:
        (app, name), run = self._read_hooks(), _active_run()
        if run.claim.starts > 1:
            # If Crocodile died during the last attempt, that task is still out there.
            self._revoke(self._task_id(run.claim.starts - 1))
        task_id, result = self._task_id(run.claim.starts), None
        options = {**(read_hook(self, "options") or {}), "task_id": task_id, "ignore_result": False}
        try:
            sent = app.signature(name, kwargs=args).apply_async(**options)
            run.note(f"Sent to Celery as {name}[{task_id}]")
            while result is None and not run.stopping:
                with suppress(StillRunning):
                    sent.get(timeout=_LOOK_EVERY, interval=_LOOK_EVERY / 5, propagate=False)
                    result = sent
        finally:
            # `terminate` may have come before the task was sent, or may not be through yet.
            if result is None:
                self._revoke(task_id)
        if result is None:
            return None
        if result.state == states.SUCCESS:
            return result.result
        raise _failure(name, result)

    def terminate(self) -> None:
        self._revoke(self._task_id(_active_run().claim.starts))

    def _read_hooks(self) -> tuple[Any, str]:
        # A task object is callable, so `read_hook` would take it for a method and run it here.
        app, name = read_hook(self, "app"), getattr(self.task, "name", None) or read_hook(self, "task")
        if not isinstance(app, Celery) or not isinstance(name, str):
            raise Abort(f"{type(self).__name__} needs `app`, a Celery application, and `task`, the name of a task.")
        if isinstance(app.backend, DisabledBackend):
            raise Abort(
                'The Celery app has no result backend, so the task\'s end cannot be seen. Set one, such as "rpc://", '
                "here and on the workers."
            )
        return app, name

    def _task_id(self, start: int) -> str:
        """Can be worked out again by a later attempt, on any machine."""
        run = _active_run()
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"crocodile:{run.claim.job}/{run.id}/{run.claim.due_at}/{start}"))

    def _revoke(self, task_id: str) -> None:
        """Waits for the workers' replies, so that the next attempt does not overlap this one."""
        with self._revoking:
            if task_id not in self._revoked:
                self._revoked.add(task_id)
                try:
                    read_hook(self, "app").control.revoke(task_id, terminate=True, reply=True, timeout=_REPLY_PATIENCE)
                except Exception as error:
                    print(f"Celery task {task_id} could not be revoked: {summarize_error(error)}", file=sys.stderr)


def _active_run() -> ActiveRun:
    return cast(ActiveRun, current_run())


def _failure(name: str, result: Any) -> Exception:
    remote = result.result
    if result.state == states.REVOKED:
        return TaskFailed(f"{name} was revoked in Celery: {remote}", remote)
    failure = TaskFailed(f"{name} raised {type(remote).__name__}: {remote}", remote)
    if result.traceback:
        failure.add_note(f"\nOn the Celery worker:\n{result.traceback}")
    return failure
