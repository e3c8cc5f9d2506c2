"""One attempt, from its claim to its outcome."""

import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from types import CoroutineType
from typing import Any

from msgspec import json

from crocodile.context import ACTIVE_RUN
from crocodile.errors import Abort, CommandFailed, InvalidArguments, Retry
from crocodile.model.arguments import encode_result, printable
from crocodile.model.definition import Definition
from crocodile.model.durations import parse_duration
from crocodile.model.outcomes import Outcome, is_last_attempt
from crocodile.model.records import Claim
from crocodile.project.tracebacks import explain_load_error, format_error, summarize_error
from crocodile.worker import sweep
from crocodile.worker.environment import Environment
from crocodile.worker.messages import Loaded, Stop
from crocodile.worker.meters import ProcessMeter, ThreadMeter
from crocodile.worker.outbox import Outbox
from crocodile.worker.running import ActiveRun
from crocodile.worker.streams import ForkWatch, standard_streams
from crocodile.worker.threads import Threads
from crocodile.worker.waiting import wait_until

_decode = json.Decoder().decode


class Executor:
    """Leaves each outcome waiting in the outbox. With `threads`, runs share this process."""

    def __init__(self, environment: Environment, outbox: Outbox, threads: Threads | None, daemon: bool) -> None:
        self.definitions: dict[str, Definition] = {}
        self.skew = 0.0
        self.active: dict[int, ActiveRun] = {}
        self._environment, self._outbox, self._threads, self._daemon = environment, outbox, threads, daemon
        self._shared = threads is not None
        self._meter = ThreadMeter() if threads else ProcessMeter()
        self._announced = set(environment.classes)
        self._stop_requests: set[tuple[int, int]] = set()
        self._pid, self._forks = os.getpid(), ForkWatch()
        self._streams, self._routed_streams = (sys.stdout, sys.stderr), standard_streams(routed=True)

    def execute(self, claim: Claim, earliest_start: float) -> None:
        definition, environment = self.definitions[claim.job], self._environment
        run = self.active[claim.id] = ActiveRun(claim, definition, self._outbox, self._shared)
        if self._stop_requests and (claim.id, claim.starts) in self._stop_requests:
            run.stopping = True
        ACTIVE_RUN.set(run)
        file = definition.blueprint.file
        if file not in self._announced and not self._load(run, file):
            return
        args = _decode(claim.args)
        value, error, meter, started_at = None, None, self._meter.start(), time.time() + self.skew
        try:
            if environment.between_runs:
                environment.between_runs()
            if earliest_start:
                wait_until(earliest_start, claim.ready_at - self.skew)
                meter, started_at = self._meter.start(), time.time() + self.skew
            if not run.stopping:
                value = self._call(run, environment.classes[file], args)
            if type(value) is CoroutineType and not self._shared:
                value = environment.coroutines().wait_for(value, run)
        except BaseException as raised:
            value, error = None, raised
        finished_at = time.time() + self.skew
        cpu, memory = self._meter.stop(meter, finished_at - started_at)
        run.cpu, run.memory = run.cpu + cpu, run.memory if definition.command else memory
        if type(value) is CoroutineType and self._threads:
            environment.coroutines().start(value, run, partial(self._conclude_in, self._threads, run, started_at))
        else:
            self._conclude(run, started_at, finished_at, value, error)

    def _conclude_in(
        self, threads: Threads, run: ActiveRun, started_at: float, value: object, error: BaseException | None
    ) -> None:
        """An async run holds no thread while it lasts. It ends in one, since its callbacks may block."""
        threads.submit([partial(self._conclude, run, started_at, time.time() + self.skew, value, error)])

    def _load(self, run: ActiveRun, file: str) -> bool:
        try:
            self._environment.load(file)
        except BaseException as failure:
            problem, now = explain_load_error(self._environment.project, file, failure), time.time() + self.skew
            self._report(run, Outcome(run.id, "raised", now, now, reason=problem.partition("\n")[0], error=problem))
            return False
        self._announced.add(file)
        self._outbox.post(Loaded(file))
        return True

    def _conclude(
        self, run: ActiveRun, started_at: float, finished_at: float, value: object, error: BaseException | None
    ) -> None:
        outcome = Outcome(run.claim.id, "succeeded", started_at, finished_at, run.cpu or 1e-6, run.memory)
        try:
            if value is not None:
                outcome.result = encode_result(value)
        except BaseException as raised:
            error = raised
        if error is not None:
            _explain(outcome, error)
        if run.stopping:
            outcome.kind, outcome.result = "cancelled", None
            if run.terminated:
                run.terminated.wait()
        elif run.definition.blueprint.callbacks:
            ACTIVE_RUN.set(run)
            self._call_back(run, outcome, value, error)
        if self._environment.between_runs:
            with suppress(Exception):  # The next run meets the same trouble, and reports it.
                self._environment.between_runs()
        self._report(run, outcome)

    def _report(self, run: ActiveRun, outcome: Outcome) -> None:
        if self._forks.in_copy:
            os._exit(0)  # The job forked, and this is the child coming back.
        run.end()
        del self.active[outcome.run_id]
        if not self._shared:
            self._tidy_up()
        if outcome.kind == "cancelled":
            self._stop_requests.discard((run.claim.id, run.claim.starts))
            marks = {sweep.WORKER_MARK: os.environ.get(sweep.WORKER_MARK, "")}
            if not self._shared:
                sweep.kill_all(self._pid, marks)
            elif not run.definition.command and sweep.started_by(self._pid, marks):
                return  # Any of these may be its own. Unreported, it has the supervisor end the whole worker.
        self._outbox.waiting.append(outcome)

    def _call(self, run: ActiveRun, job_class: type, args: dict[str, Any]) -> Any:
        definition = run.definition
        blueprint = definition.blueprint
        job = run.job = job_class()
        if "logger" in blueprint.callbacks and (logger := self._environment.logger(blueprint.file, job)):
            logger.info(definition.message)
            if self._daemon:
                run.print_logger = logger
                sys.stdout, sys.stderr = self._streams if self._shared else self._routed_streams
        if definition.command:
            from crocodile.worker.command import run_command

            return run_command(definition.command, run, self._environment.project.root)
        try:
            return job.run(**args)
        except TypeError:
            _abort_if_misfit(definition, args)
            raise

    def _call_back(self, run: ActiveRun, outcome: Outcome, value: object, error: BaseException | None) -> None:
        """A hook that raises is reported in the run's output, and changes nothing."""
        blueprint, failed = run.definition.blueprint, error is not None
        hook = "on_failure" if failed else "on_success"
        if run.job is None:
            return
        try:
            if (
                failed
                and "logger" in blueprint.callbacks
                and (logger := self._environment.logger(blueprint.file, run.job))
            ):
                logger.error(outcome.error)
            if hook in blueprint.callbacks and is_last_attempt(run.definition, run.claim, outcome.kind):
                self._environment.call(getattr(run.job, hook), error if failed else value)
        except BaseException as failure:
            print(f"{hook} raised:\n{format_error(failure)}", file=sys.stderr)

    def _tidy_up(self) -> None:
        """So that the next run finds the process as this one did."""
        if self._streams[0].closed or self._streams[1].closed:
            self._streams = standard_streams(routed=False)
        sys.stdout, sys.stderr = self._streams
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            os.chdir(self._environment.project.root)

    def stop(self, request: Stop) -> None:
        self._stop_requests.add((request.run_id, request.starts))
        run = self.active.get(request.run_id)
        if run and run.claim.starts == request.starts:
            # Before `stopping`, on seeing which the run may end at once.
            job, done = run.job, threading.Event()
            run.terminated, run.stopping = done, True
            threading.Thread(target=self._terminate, args=(run, job, done), daemon=True).start()

    def _terminate(self, run: ActiveRun, job: Any, done: threading.Event) -> None:
        ACTIVE_RUN.set(run)
        try:
            if job is not None and "terminate" in run.definition.blueprint.callbacks:
                self._environment.call(job.terminate)
        except BaseException as failure:
            print(f"terminate raised:\n{format_error(failure)}", file=sys.stderr)
        done.set()
        if interrupt := run.interrupt:
            interrupt()


def _abort_if_misfit(definition: Definition, args: dict[str, Any]) -> None:
    """Arguments that `run` cannot take would not fit in another attempt either."""
    try:
        if signature := definition.blueprint.signature:
            signature.check(definition.name, args)
    except InvalidArguments as mismatch:
        raise Abort(str(mismatch)) from None


def _explain(outcome: Outcome, error: BaseException) -> None:
    outcome.kind, outcome.reason, outcome.error = "raised", summarize_error(error), format_error(error)
    if isinstance(error, Abort):
        outcome.kind, outcome.reason = "abort", printable(str(error.reason))[:1000]
    elif isinstance(error, SystemExit):
        outcome.reason = printable(f"the job called sys.exit({error.code!r})")[:300]
    elif isinstance(error, Retry):
        try:
            outcome.retry_after = None if error.after is None else parse_duration(error.after)
            outcome.kind, outcome.reason = "retry", "the job asked for another attempt"
        except ValueError as problem:
            outcome.reason = f"Retry(after={error.after!r}): {problem}"
    elif isinstance(error, CommandFailed):
        outcome.reason = outcome.error = str(error)
