"""Running a job's `command`."""

import os
import signal
import subprocess
from resource import RUSAGE_SELF, getrusage

from crocodile.errors import Abort, CommandFailed
from crocodile.model.arguments import MAX_COMMAND_BYTES
from crocodile.model.outcomes import describe_exit
from crocodile.worker import sweep
from crocodile.worker.meters import MAXRSS_UNIT
from crocodile.worker.running import ActiveRun


def run_command(command: str | tuple[str, ...], run: ActiveRun, root: str) -> None:
    """Raises CommandFailed for a non-zero exit."""
    if len(run.claim.args.encode()) > MAX_COMMAND_BYTES:
        raise Abort(f"a command's arguments may take {MAX_COMMAND_BYTES:,} bytes at most")
    marks = {sweep.WORKER_MARK: os.environ.get(sweep.WORKER_MARK, ""), sweep.RUN_MARK: str(run.id)}
    environment = {**os.environ, **marks, "CROCODILE_ARGS": run.claim.args}
    output = subprocess.PIPE if run.shares_process or run.print_logger else None
    shell = isinstance(command, str)
    # A job that came from a crontab starts its command as cron would.
    start = getattr(run.job, "start_command", subprocess.Popen)
    with start(
        command, bufsize=0, stdout=output, stderr=subprocess.STDOUT, shell=shell, cwd=root, env=environment
    ) as process:

        def interrupt() -> None:
            sweep.send_to_all(process.pid, marks, signal.SIGTERM)
            if process.returncode is None:
                os.kill(process.pid, signal.SIGTERM)

        run.interrupt = interrupt
        if run.stopping:
            interrupt()
        while process.stdout and (data := process.stdout.read(65536)):
            run.write(data)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    # Until its exec, the child's memory was this worker's, so a smaller peak cannot be told.
    if usage.ru_maxrss > getrusage(RUSAGE_SELF).ru_maxrss:
        run.memory = usage.ru_maxrss * MAXRSS_UNIT
    if run.shares_process:
        run.cpu += usage.ru_utime + usage.ru_stime
    if run.stopping:
        sweep.kill_all(None, marks)
    if process.returncode:
        raise CommandFailed(f"the command {describe_exit(process.returncode)}", process.returncode)
