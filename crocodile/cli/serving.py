"""Commands that start or stop a supervisor."""

import re
from collections.abc import Callable
from typing import Any

import click

from crocodile.cli.arguments import F, read_arguments, run_arguments
from crocodile.cli.session import Parsed, Session, pass_session
from crocodile.errors import CrocodileError
from crocodile.model import settings
from crocodile.model.durations import parse_duration
from crocodile.supervisor.pidfile import Details, Holder, up_stem
from crocodile.supervisor.plan import Mode, Plan

grace_option = click.option(
    "--grace", type=Parsed("duration", parse_duration), default="30s", show_default=True,
    help="How long running runs get to finish when it is stopped.",
)  # fmt: skip
stop_grace_option = click.option(
    "--grace", type=Parsed("duration", parse_duration),
    help="How long running runs get to finish. [default: what it was started with, which is 30s by default]",
)  # fmt: skip


def _names_option(
    flag: str, name: str, summary: str, reader: Callable[[str], str] = settings.job_name
) -> Callable[[F], F]:
    def gather(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> frozenset[str]:
        return frozenset(reader(word) for value in values for word in settings.words(value))

    return click.option(flag, name, multiple=True, metavar="NAMES", callback=gather, help=summary)


only_option = _names_option("--only", "only", "Just these jobs.")
except_option = _names_option("--except", "excluded", "All jobs but these.")


class _TakesNames(click.Command):
    """Reads `--only a b` as `--only a --only b`. The command has no arguments that they could be."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for word in args:
            follows_a_name = spread[-2:-1] in (["--only"], ["--except"], ["--pool"]) and not word.startswith("-")
            spread += [spread[-2], word] if follows_a_name else [word]
        return super().parse_args(ctx, spread)


def _supervisor_name(text: str) -> str:
    if not re.fullmatch(r"[\w%][\w%.-]{0,99}", text):
        raise ValueError("expected letters, digits, '_', '-', '.' and '%'")
    return text


def _serve(session: Session, plan: Plan) -> None:
    from crocodile.supervisor.launch import daemonize, supervise

    if plan.single and not settings.is_job_name(plan.name):
        raise CrocodileError(f"{session.job!r} cannot be a job's name. Use letters, digits, '_' and '-'.")
    if session.daemonize and not plan.lasting:
        raise click.UsageError("-d works with start, schedule, restart and up.")
    if plan.daemon:
        click.echo(daemonize(session.project, plan, session.pids, session.json_log))
    else:
        raise click.exceptions.Exit(supervise(session.project, plan, session.pids, session.json_log))


@click.command("start")
@grace_option
@pass_session
def job_start(session: Session, grace: float) -> None:
    """Run the job now, then on its schedule. With -d, as a daemon that logs to jobs/logs/."""
    _serve(session, Plan("start", session.name, grace=grace, daemon=session.daemonize))


@click.command("schedule")
@grace_option
@pass_session
def job_schedule(session: Session, grace: float) -> None:
    """Run the job on its schedule: first after one interval, at start_at, or at the next cron time."""
    _serve(session, Plan("schedule", session.name, grace=grace, daemon=session.daemonize))


@click.command("run")
@run_arguments
@click.option(
    "--run", "run_id", type=click.IntRange(1, 2**53), metavar="ID", help="Run this pending run instead of a new one."
)
@grace_option
@pass_session
def job_run(session: Session, pairs: tuple[str, ...], args_json: str | None, run_id: int | None, grace: float) -> None:
    """Run the job once, now, in the foreground. The run is recorded, and its status is the exit code.

    A VALUE that reads as JSON is taken as JSON, and any other as text.
    """
    if run_id and (pairs or args_json):
        raise click.UsageError("A pending run has its own arguments. Give --run or arguments, not both.")
    _serve(session, Plan("run", session.name, grace=grace, args=read_arguments(pairs, args_json), run_id=run_id))


def _stop(session: Session, holders: list[Holder], grace: float | None) -> None:
    from crocodile.supervisor.stopping import stop

    stop(session.pids, holders, grace)
    for holder in holders:
        click.echo(f"Stopped {holder.stem.removesuffix(up_stem(''))} (pid {holder.pid}).")


def _stop_job(session: Session, grace: float | None) -> Holder | None:
    name = session.name
    if settings.is_job_name(name) and (holder := session.pids.holder(name)):
        _stop(session, [holder], grace)
        return holder
    if others := [each for each in session.pids.holders() if name in each.details.jobs]:
        raise CrocodileError(f"{name} runs under {others[0]}. Use `crocodile {name} pause`, or `crocodile down`.")
    if not session.has_file(name):
        session.client.catalog.job(name)  # Refuses a name that the store does not know either.
    click.echo(f"{name} is not running.")
    return None


@click.command("stop")
@stop_grace_option
@pass_session
def job_stop(session: Session, grace: float | None) -> None:
    """Let the current run finish, then stop. Returns when the process is gone; Ctrl-C forces it at once."""
    _stop_job(session, grace)


@click.command("restart")
@stop_grace_option
@pass_session
def job_restart(session: Session, grace: float | None) -> None:
    """Stop the job, and start it with the action and options it had, in this shell's environment."""
    from crocodile.client.catalog import survey

    project, file = session.project, session.project.job_file(session.name)
    if file and (error := survey(project, [file], project.config.import_timeout)[file].error):
        raise CrocodileError(f"Nothing was stopped, as it could not start again: {error}")
    holder = _stop_job(session, grace)
    before = holder.details if holder else Details()
    session.json_log |= before.json_log
    mode: Mode = "schedule" if before.mode == "schedule" else "start"
    _serve(session, Plan(mode, session.name, grace=before.grace, daemon=session.daemonize or before.daemon))


@click.command("up", cls=_TakesNames)
@click.option(
    "--name",
    type=Parsed("name", _supervisor_name),
    default="main",
    show_default=True,
    help="A % takes the first free number.",
)
@only_option
@except_option
@_names_option("--pool", "pools", "Just these pools, and the jobs in their queues.", str.lower)
@click.option("--web", is_flag=True, help="Serve the dashboard too.")
@grace_option
@pass_session
def project_up(session: Session, /, **options: Any) -> None:
    """Run every job and pool under one supervisor, carrying on from the stored schedule."""
    _serve(session, Plan("up", daemon=session.daemonize, **options))


@click.command("down")
@click.option("--name", help="Stop only this supervisor; a % stands for any number. [default: all that `up` started]")
@stop_grace_option
@pass_session
def project_down(session: Session, name: str | None, grace: float | None) -> None:
    """Let running runs finish, then stop. Returns when the processes are gone; Ctrl-C forces them at once."""
    pattern = (re.escape(name).replace("%", r"\d+") if name else ".+") + re.escape(up_stem(""))
    if holders := [holder for holder in session.pids.holders() if re.fullmatch(pattern, holder.stem)]:
        _stop(session, holders, grace)
    else:
        click.echo(f"{name or 'crocodile up'} is not running.")


@click.command("tick", cls=_TakesNames)
@only_option
@except_option
@grace_option
@pass_session
def project_tick(session: Session, /, **options: Any) -> None:
    """Run whatever is due, dependants included, then exit.

    For driving Crocodile from cron. Ticks that overlap are safe.
    """
    _serve(session, Plan("tick", "tick", **options))
