"""Commands that say how jobs stand."""

from datetime import datetime, time
from itertools import islice

import click

from crocodile.cli.printing import clock, one_line, paint, print_json, print_table, relative
from crocodile.cli.session import Parsed, Session, json_option, pass_session
from crocodile.client.jobs import JobStatus, coming_slots, job_statuses, status_of
from crocodile.errors import JobLoadError
from crocodile.model.times import next_occurrence, parse_time, to_datetime, to_iso, zone_named


@click.command("status")
@json_option
@pass_session
def job_status(session: Session, as_json: bool) -> None:
    """Whether the job is running, its schedule, and its last and next run. Exits 0 if it is running, else 3."""
    client = session.client
    record = client.catalog.job(session.name, "all")
    status = status_of(client.catalog, record)
    # Of a supervisor that is frozen, or whose job broke, only the pidfile tells.
    holder = session.pids.holder(status.name) if client.project else None
    pid = holder.pid if holder else status.pid
    latest = client.runs(status.name, state="running,succeeded,failed,cancelled,retrying", limit=1)
    if as_json:
        last_run = latest[0].to_json() if latest else None
        print_json({**status.to_json(), "running": pid is not None, "pid": pid, "last_run": last_run})
    else:
        click.echo(f"{status.name} is {paint('running')} (pid {pid})." if pid else f"{status.name} is not running.")
        last = "".join(
            f"{paint(run.state)}, {clock(run.started_at or run.due_at)} (#{run.id}) {one_line(run.reason)}"
            for run in latest
        )
        _print_facts(status, last.strip() or "none yet", client.store.now())
    raise click.exceptions.Exit(0 if pid else 3)


def _print_facts(status: JobStatus, last: str, now: float) -> None:
    coming = status.next_run_at
    facts = {
        "Broken": status.error,
        "Paused": status.paused and f"yes, until `crocodile {status.name} resume`",
        "Schedule": not status.error and status.schedule,
        "Last run": last,
        "Next run": coming and f"{clock(to_datetime(coming))} ({relative(coming, now)})",
        "Waits for": ", ".join(status.waiting_for),
        "Queue": f"{status.queue}: {status.pending:,} pending, {status.running_runs:,} running",
        "Settings": "\n".join(
            f"{hook} = {each['value']!r} ({each['source']})" for hook, each in status.settings().items()
        ),
    }
    for label, text in facts.items():
        if text:
            click.echo(f"  {label + ':':11}" + str(text).replace("\n", "\n" + " " * 13))


@click.command("status")
@json_option
@pass_session
def project_status(session: Session, as_json: bool) -> None:
    """All jobs at a glance, and the supervisors that are running."""
    catalog = session.client.catalog
    statuses, now = job_statuses(catalog, catalog.jobs(reload="broken"), foresee=as_json), catalog.store.now()
    supervisors = [owner for owner in catalog.supervisors() if owner.schedules]
    if as_json:
        print_json([status.to_json() for status in statuses])
    elif not statuses:
        click.echo("There are no jobs yet. `crocodile new NAME` writes one.")
    else:
        print_table(
            ["JOB", "STATE", "SCHEDULE", "LAST RUN", "NEXT RUN", "PENDING"], [_row(status, now) for status in statuses]
        )
        click.echo()
        for status in statuses:
            if status.error:
                click.echo(f"{paint('broken')} {status.name}: {one_line(status.error, 300)}")
        for owner in supervisors:
            click.echo(
                f"{owner.name} is {paint('running')} on {owner.host} (pid {owner.pid}), "
                f"started {relative(owner.started_at, now)}."
            )
        if not supervisors:
            click.echo("No supervisor is running. `crocodile up` starts one.")


def _row(status: JobStatus, now: float) -> list[str]:
    last = status.record.last_run
    outcome = f"{last.stage} {relative(last.finished_at, now)}" if last else "-"
    return [
        status.name,
        status.state,
        status.schedule,
        outcome,
        relative(status.next_run_at, now),
        f"{status.pending:,}",
    ]


@click.command("next")
@click.option("--count", type=click.IntRange(1, 100_000), default=5, show_default=True, metavar="N")
@click.option(
    "--from",
    "start",
    type=Parsed("iso", parse_time),
    help="List the slots after this time. With no offset, it is in the job's zone.",
)
@json_option
@pass_session
def job_next(session: Session, count: int, start: time | datetime | None, as_json: bool) -> None:
    """The job's coming slots."""
    record, now = session.client.catalog.job(session.name, "all"), session.client.store.now()
    job = record.definition
    if job.error:
        raise JobLoadError(job.error)
    zone = zone_named((job.schedule and job.schedule.zone) or job.timezone)
    since = now if start is None else next_occurrence(start, zone, now)
    slots = list(islice(coming_slots(record, since), count))
    if as_json:
        print_json([to_iso(slot, zone) for slot in slots])
        return
    for slot in slots:
        moment = to_datetime(slot, zone)
        click.echo(f"{moment:%a} {moment.isoformat(' ', 'seconds')}  {relative(slot, now)}")
    if not slots:
        click.echo(f"{job.name} has no slots to come: it runs {job.words()}.")
