"""The `logs` action."""

import time
from collections.abc import Sequence

import click

from crocodile.cli.printing import clock
from crocodile.cli.runs import own_run
from crocodile.cli.session import Session, pass_session
from crocodile.client import Client, Run
from crocodile.model.output import read_output

_FOLLOW_EVERY = 0.2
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
    runs = [own_run(session, run_id)] if run_id else client.runs(session.name, state=_STARTED, limit=limit)[::-1]
    if not runs and not follow:
        click.echo(f"{session.name} has not run yet.", err=True)
    since = runs[0].due_at if runs else None
    while True:
        for run in runs:
            printer.show(run)
        if not follow or (run_id and runs[0].finished):
            return
        time.sleep(_FOLLOW_EVERY)
        runs = (
            [client.get(run_id)] if run_id else client.runs(session.name, state=_STARTED, since=since, limit=200)[::-1]
        )
        printer.keep_only(runs)


class _OutputPrinter:
    """Prints what is new of each run."""

    def __init__(self, client: Client, headings: bool) -> None:
        self._client, self._headings = client, headings
        self._offsets: dict[int, dict[int, int]] = {}
        self._ended: set[int] = set()

    def keep_only(self, runs: Sequence[Run]) -> None:
        self._offsets = {run.id: self._offsets[run.id] for run in runs if run.id in self._offsets}
        self._ended &= self._offsets.keys()

    def show(self, run: Run) -> None:
        if run.id in self._ended:
            return
        if run.id not in self._offsets and self._headings:
            click.secho(f"-- {run.job}#{run.id}, due {clock(run.due_at)}: {run.state}", dim=True)
        offsets = self._offsets.setdefault(run.id, {})
        for output in self._client.details(run.id).outputs:
            click.echo(read_output(output, offsets.get(output.starts, 0)), nl=False)
            offsets[output.starts] = output.size
        if run.finished:
            self._ended.add(run.id)
            if run.error:
                click.secho(run.error, fg="red")
