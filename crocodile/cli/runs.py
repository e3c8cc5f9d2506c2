"""Commands that list runs."""

from collections.abc import Sequence
from typing import Any

import click
from msgspec import json

from crocodile.cli.printing import clock, one_line, paint, print_count, print_json, print_table
from crocodile.cli.session import Session, json_option, pass_session
from crocodile.client import Client, Run
from crocodile.errors import UnknownRun
from crocodile.model.durations import format_duration
from crocodile.model.records import PENDING, STATES
from crocodile.model.times import to_datetime

limit_option = click.option("--limit", type=click.IntRange(1), default=20, show_default=True, metavar="N")
state_option = click.option(
    "--state", type=click.Choice([*STATES, *PENDING], case_sensitive=False), multiple=True, metavar="STATE",
    help=f"{', '.join(STATES)}; or one kind of pending: {', '.join(PENDING)}.",
)  # fmt: skip


def own_run(session: Session, run_id: str) -> Run:
    run = session.client.get(run_id)
    if run.job != session.name:
        raise UnknownRun(f"Run {run.id} belongs to {run.job}, not to {session.name}.")
    return run


def _print_runs(runs: Sequence[Run], as_json: bool) -> None:
    if as_json:
        print_json([run.to_json() for run in runs])
    elif runs:
        print_table(["ID", "JOB", "STATE", "DUE", "TOOK", "ATTEMPT", "DETAIL"], list(map(_row, runs)))
    else:
        click.echo("No runs.")


def _row(run: Run) -> list[str]:
    took = "-" if run.duration is None else format_duration(run.duration)
    return [str(run.id), run.job, run.state, clock(run.due_at), took, str(run.attempt), one_line(_detail(run))]


def _detail(run: Run) -> str:
    if run.progress and run.state == "running":
        return f"{run.progress['done']:g} of {run.progress['total']:g}"
    if run.reason:
        return run.reason
    if run.result is not None:
        return json.encode(run.result).decode()
    return json.encode(run.args).decode() if run.args else ""


@click.command("history")
@limit_option
@state_option
@json_option
@pass_session
def job_history(session: Session, limit: int, state: tuple[str, ...], as_json: bool) -> None:
    """The job's runs, newest first."""
    _print_runs(session.client.runs(session.name, state=state, limit=limit), as_json)


@click.command("runs")
@click.option("--job", metavar="NAME")
@state_option
@click.option("--queue", metavar="NAME")
@click.option("--key", metavar="KEY")
@click.option("--since", metavar="WHEN", help="Due at or after this time, or this long ago.")
@click.option("--until", metavar="WHEN", help="Due at or before this time, or this long ago.")
@click.option("--text", "--search", metavar="TEXT", help="In the arguments or the error.")
@limit_option
@click.option("--run", "run_id", metavar="ID", help="Show this run, with its attempts and events.")
@click.option("--cancel", is_flag=True, help="Cancel every pending or running run that matches.")
@click.option("--retry", is_flag=True, help="Retry every failed run that matches.")
@click.option("--front", is_flag=True, help="Move the run given by --run to the front of its queue.")
@json_option
@pass_session
def project_runs(
    session: Session,
    /,
    limit: int,
    run_id: str | None,
    cancel: bool,
    retry: bool,
    front: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Search the runs of all jobs, newest first; or cancel or retry all that match."""
    client = session.client
    if cancel + retry + front > 1 or (front and not run_id):
        raise click.UsageError("Give one of --cancel, --retry and --front; --front needs --run.")
    if run_id is not None:
        change = client.cancel if cancel else client.retry if retry else client.move_to_front if front else client.get
        _print_run(client, change(run_id), as_json)
    elif (cancel or retry) and "" in filters.values():
        raise click.UsageError("A filter is empty. Give it a value, or leave it out.")
    elif cancel and not any(filters.values()):
        raise click.UsageError("--cancel needs a filter. To cancel everything, give --state pending --state running.")
    elif cancel or retry:
        count = client.cancel_many(**filters) if cancel else client.retry_many(**filters)
        done = "cancelled" if cancel else "retried"
        print_count(done, count, as_json)
    else:
        _print_runs(client.runs(limit=limit, **filters), as_json)


def _print_run(client: Client, run: Run, as_json: bool) -> None:
    journal = client.journal(run.id)
    if as_json:
        print_json({**run.to_json(), "journal": [entry.to_json() for entry in journal]})
        return
    for field, value in run.to_json().items():
        if value is not None:
            text = value if isinstance(value, str) else json.encode(value).decode()
            click.echo(f"{field + ':':19}{paint(text)}".replace("\n", "\n" + " " * 19))
    if journal:
        click.echo()
        rows = [[clock(to_datetime(entry.at)), entry.kind, entry.by, one_line(entry.text, 120)] for entry in journal]
        print_table(["TIME", "EVENT", "BY", "DETAIL"], rows)
