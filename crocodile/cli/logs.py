"""The `logs` action."""

import time
from collections.abc import Sequence
from datetime import datetime

import click

from crocodile.cli.printing import clock
from crocodile.cli.runs import own_run
from crocodile.cli.session import Session, pass_session
from crocodile.client import Client, Run
from crocodile.model.output import read_output
from crocodile.model.times import to_datetime

_FOLLOW_EVERY = 0.2
_FOLLOWED_RUNS = 200
_STARTED = "running,retrying,succeeded,failed,cancelled"


@click.command("logs")
@click.option("-f", "--follow", is_flag=True, help="Keep printing: until Ctrl-C, or with --run until that run ends.")
@click.option("--run", "run_id", metavar="ID", help="Only this run's output.")
@click.option(
    "--limit", type=click.IntRange(1), default=10, show_default=True, metavar="N", help="How many runs to go back."
)
@pass_session
def job_logs(session: Session, follow: bool, run_id: str | None, limit: int) -> None:
    """What the job's latest runs printed, oldest first, with the traceback of each that failed."""
    client, printer = session.client, _OutputPrinter(session.client, headings=run_id is None)
    if run_id is not None:
        printer.show(run := own_run(session, run_id))
        while follow and not run.finished:
            time.sleep(_FOLLOW_EVERY)
            printer.show(run := client.get(run_id))
        return
    began, runs = to_datetime(client.store.now()), client.runs(session.name, state=_STARTED, limit=limit)
    for run in reversed(runs):
        printer.show(run)
    if not runs and not follow:
        click.echo(f"{session.name} has not run yet.", err=True)
    while follow:
        time.sleep(_FOLLOW_EVERY)
        # Not by due time: a backlog or a retry starts after runs that were due later.
        runs = client.runs(session.name, state=_STARTED, limit=_FOLLOWED_RUNS)
        printer.keep_only(runs)
        for run in reversed(runs):
            if printer.has_shown(run) or run.finished_at is None or run.finished_at >= began:
                printer.show(run)


class _OutputPrinter:
    """Prints what is new of each run."""

    def __init__(self, client: Client, headings: bool) -> None:
        self._client, self._headings = client, headings
        self._offsets: dict[int, dict[int, int]] = {}
        self._ends: dict[int, datetime | None] = {}
        """Of the runs that were printed to their end. A retry gives a run another."""

    def has_shown(self, run: Run) -> bool:
        return run.id in self._offsets

    def keep_only(self, runs: Sequence[Run]) -> None:
        self._offsets = {run.id: self._offsets[run.id] for run in runs if run.id in self._offsets}
        self._ends = {run.id: self._ends[run.id] for run in runs if run.id in self._ends}

    def show(self, run: Run) -> None:
        if run.finished and self._ends.get(run.id) == run.finished_at:
            return
        if self._headings and not self.has_shown(run):
            click.secho(f"-- {run.job}#{run.id}, due {clock(run.due_at)}: {run.state}", dim=True)
        offsets = self._offsets.setdefault(run.id, {})
        for output in self._client.details(run.id).outputs:
            click.echo(read_output(output, offsets.get(output.starts, 0)), nl=False)
            offsets[output.starts] = output.size
        if run.finished:
            self._ends[run.id] = run.finished_at
            if run.error:
                click.secho(run.error, fg="red")
