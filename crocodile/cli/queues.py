"""The `queues` command."""

import click

from crocodile.cli.printing import counted, one_line, print_count, print_json, print_table, relative
from crocodile.cli.session import Session, json_option, pass_session
from crocodile.client.queues import QueueStatus
from crocodile.client.sources import SourceStatus
from crocodile.errors import SettingError, did_you_mean
from crocodile.model.durations import format_duration


@click.command("queues")
@click.option("--purge", metavar="QUEUE", help="Cancel every pending run in this queue.")
@json_option
@pass_session
def project_queues(session: Session, purge: str | None, as_json: bool) -> None:
    """Each queue's pending and running runs, when it will be empty, its sources, and the workers that serve it."""
    client = session.client
    queues = client.queues()
    if purge is not None:
        if purge.lower() not in (names := [queue.name for queue in queues]):
            raise SettingError(f"There is no queue named {purge!r}.{did_you_mean(purge, names)}")
        print_count("cancelled", client.purge(purge), as_json)
    elif as_json:
        print_json(queues)
    else:
        print_table(["QUEUE", "PENDING", "DUE", "RUNNING", "RUNS/S", "EMPTY IN", "POOLS"], list(map(_row, queues)))
        click.echo()
        if sources := list(dict.fromkeys(source for queue in queues for source in queue.sources)):
            _print_sources(sources, client.store.now())
            click.echo()
        pools = [
            [
                pool.name,
                f"{owner.name} on {owner.host} (pid {owner.pid})",
                f"{pool.processes} × {pool.threads}",
                str(pool.workers),
                str(pool.busy),
            ]
            for owner in client.catalog.supervisors()
            for pool in owner.pools
        ]
        if pools:
            print_table(["POOL", "SUPERVISOR", "SIZE", "WORKERS", "BUSY"], pools)
        else:
            click.echo("No supervisor is running. `crocodile up` starts one.")


def _print_sources(sources: list[SourceStatus], now: float) -> None:
    print_table(
        ["SOURCE", "TYPE", "POOL", "STATE", "TAKEN", "SET ASIDE", "SUPERVISOR"],
        [
            [
                *(one_line(source.name), source.type, source.pool, source.state),
                *(f"{source.taken:,}", f"{source.set_aside:,}", source.supervisor or "-"),
            ]
            for source in sources
        ],
    )
    problems = [f"{source.name}: {source.error}" for source in sources if source.error]
    problems += [
        f"{source.name} has set aside {counted(source.set_aside, 'message')}, "
        f"the last {relative(source.set_aside_at, now)}: {source.set_aside_reason}"
        for source in sources
        if source.set_aside
    ]
    for problem in dict.fromkeys(problems):
        click.echo(one_line(problem, 400))


def _row(queue: QueueStatus) -> list[str]:
    pending = f"{queue.pending:,}" + (f" of {queue.max_pending:,}" if queue.max_pending else "")
    rate = f"{queue.runs_per_second:,.1f}" if queue.runs_per_second else "-"
    empty_in = format_duration(queue.empty_in) if queue.empty_in else "-"
    return [
        queue.name,
        pending,
        f"{queue.ready:,}",
        f"{queue.running:,}",
        rate,
        empty_in,
        ", ".join(queue.pools) or "none",
    ]
