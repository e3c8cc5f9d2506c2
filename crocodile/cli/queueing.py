"""Commands that add or change a job's runs."""

import sys
from typing import Any

import click

from crocodile.cli.arguments import read_arguments, read_object, run_arguments
from crocodile.cli.printing import counted, print_json, progress
from crocodile.cli.runs import own_run
from crocodile.cli.session import Parsed, Session, json_option, pass_session
from crocodile.client.client import ORPHANED
from crocodile.errors import CrocodileError, RunStateError
from crocodile.model.durations import parse_duration
from crocodile.model.settings import read_priority
from crocodile.model.times import parse_time

_CANCEL_PATIENCE = 15


@click.command("enqueue")
@run_arguments
@click.option("--in", "due_in", type=Parsed("duration", parse_duration), help="Run after this long.")
@click.option("--at", "due_at", type=Parsed("time", parse_time), help="Run at this ISO time, or time of day.")
@click.option("--key", help="A job has one pending run for each key.")
@click.option(
    "--if-exists", type=click.Choice(["replace", "keep", "error"], case_sensitive=False), help="[default: replace]"
)
@click.option("--priority", type=Parsed("n", read_priority), help="Higher starts first.")
@click.option(
    "--stdin", "bulk", is_flag=True, help="Add a run for each JSON object on standard input, one to a line. Also: -"
)
@click.option("--block", is_flag=True, help="Wait for room in a queue at its max_pending.")
@click.option("--wait", is_flag=True, help="Wait for the run, print its result, and exit with its status.")
@json_option
@pass_session
def job_enqueue(
    session: Session,
    /,
    pairs: tuple[str, ...],
    args_json: str | None,
    bulk: bool,
    wait: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Add a run, and print its id. `crocodile up` runs it.

    A VALUE that reads as JSON is taken as JSON, and any other as text.
    """
    client, options = session.client, {name: value for name, value in given.items() if value is not None}
    args = read_arguments(tuple(pair for pair in pairs if pair != "-"), args_json)
    if "due_in" in options and "due_at" in options:
        raise click.UsageError("Give --in or --at, not both.")
    if bulk or "-" in pairs:
        if wait or "key" in options or "if_exists" in options:
            raise click.UsageError("--key, --if-exists and --wait are for one run, and do not go with --stdin.")
        ids = _enqueue_lines(session, args, options)
        if as_json:
            print_json(ids)
        elif ids:
            click.echo("\n".join(map(str, ids)))
        return
    run_id = client.enqueue(session.name, args, **options)
    if wait:
        run = client.wait(run_id)
        print_json(run.to_json() if as_json else run.result)
        if run.state != "succeeded":
            ended = "failed" if run.state == "failed" else f"was {run.state}"
            raise CrocodileError(f"Run {run.id} {ended}: {run.reason}")
    elif as_json:
        print_json(client.get(run_id).to_json())
    else:
        click.echo(run_id)


def _enqueue_lines(session: Session, shared: dict[str, Any], options: dict[str, Any]) -> list[int]:
    """Nothing is stored unless every line is good."""
    try:
        lines = sys.stdin.buffer.read().decode("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise click.UsageError("Standard input is not UTF-8 text. Save it as UTF-8.") from None
    arguments = [shared | read_object(line, f"Line {number}") for number, line in enumerate(lines, 1) if line.strip()]
    with progress("Enqueuing", len(arguments)) as advance:
        return session.client.enqueue_many(session.name, arguments, on_stored=advance, **options)


@click.command("pause")
@pass_session
def job_pause(session: Session) -> None:
    """Skip the job's slots and hold its queued runs, on every machine. A running run goes on."""
    session.client.pause(session.name)
    click.echo(f"Paused {session.name}.")


@click.command("resume")
@pass_session
def job_resume(session: Session) -> None:
    """Let a paused job run again."""
    session.client.resume(session.name)
    click.echo(f"Resumed {session.name}.")


@click.command("cancel")
@click.option("--run", "run_id", metavar="ID", help="This run, running or pending.")
@click.option("--key", help="The pending run with this key.")
@click.option("--all", "everything", is_flag=True, help="Every running and pending run of the job.")
@pass_session
def job_cancel(session: Session, run_id: str | None, key: str | None, everything: bool) -> None:
    """End the job's running runs, with all that they started; or remove pending ones. Returns once they have ended."""
    client, name = session.client, session.name
    if (run_id is not None) + (key is not None) + everything > 1:
        raise click.UsageError("Give only one of --run, --key and --all.")
    if run_id is not None:
        waiting_for, count = [client.cancel(own_run(session, run_id).id)], 1
    elif key is not None:
        waiting_for, count = [], client.cancel_many(job=name, key=key, state="pending")
    else:
        waiting_for = client.runs(name, state="running", limit=10_000)
        count = client.cancel_many(job=name, state=None if everything else "running")
    for run in waiting_for:
        try:
            if run.reason != ORPHANED:
                client.wait(run.id, _CANCEL_PATIENCE)
        except TimeoutError:
            raise CrocodileError(
                f"Run {run.id} is marked as cancelled, but its supervisor does not answer. Is it running?"
            ) from None
    hint = "" if key or everything else " For pending runs, give --run, --key or --all."
    click.echo(f"Cancelled {counted(count, 'run')}." if count else f"{name} has nothing to cancel.{hint}")


@click.command("retry")
@click.option("--run", "run_id", metavar="ID", help="This run. [default: the latest that failed or was cancelled]")
@click.option("--all", "everything", is_flag=True, help="Every failed run of the job.")
@pass_session
def job_retry(session: Session, run_id: str | None, everything: bool) -> None:
    """Give a run one more attempt. A supervisor that serves the job runs it."""
    client, name = session.client, session.name
    if everything and run_id is not None:
        raise click.UsageError("Give --run or --all, not both.")
    if everything:
        click.echo(f"Retried {counted(client.retry_many(job=name), 'run')}.")
        return
    if run_id is not None:
        run = own_run(session, run_id)
    elif latest := client.runs(name, state="failed,cancelled,retrying", limit=1):
        (run,) = latest
    else:
        raise RunStateError(f"{name} has no failed run to retry.")
    click.echo(f"Run {client.retry(run.id).id} is queued again.")
