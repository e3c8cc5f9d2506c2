"""`crocodile store copy`."""

import os
from contextlib import closing

import click

from crocodile.cli.printing import counted, progress
from crocodile.cli.session import Parsed, Session, pass_session
from crocodile.errors import StoreError
from crocodile.project.config import Config, read_prefix
from crocodile.project.folder import NoProject
from crocodile.store import copy, open_store, sqlite_path


@click.group()
def project_store() -> None:
    """Work on a project's store as a whole."""


@project_store.command("copy")
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
@click.option("--from-prefix", type=Parsed("prefix", read_prefix), help="On Redis. [default: the project's]")
@click.option("--to-prefix", type=Parsed("prefix", read_prefix), help="On Redis. [default: the project's]")
@pass_session
def copy_store(session: Session, source: str, target: str, from_prefix: str | None, to_prefix: str | None) -> None:
    """Copy jobs, schedules, runs, output and reports into an empty store.

    FROM and TO are each a Redis URL or the path of a SQLite file. Stop all supervisors, and whatever enqueues, first.
    FROM is left as it is.

    \b
    crocodile store copy jobs/.state/store.sqlite3 redis://localhost:6379/0
    """
    try:
        prefix = session.project.config.prefix
    except NoProject:
        if session.directory:
            raise
        prefix = Config().prefix
    from_prefix, to_prefix = from_prefix or prefix, to_prefix or prefix
    if (path := sqlite_path(source)) and not os.path.isfile(path):
        raise StoreError(f"There is no store at {path}. A project's own is jobs/.state/store.sqlite3.")
    with closing(open_store(source, prefix=from_prefix)) as old, closing(open_store(target, prefix=to_prefix)) as new:
        if old.location == new.location and (path or from_prefix == to_prefix):
            raise StoreError(f"FROM and TO are the same store, {old.location}.")
        count = copy.check(old, new)
        try:
            with progress("Copying", count) as advance:
                copy.copy(old, new, advance)
        except BaseException:
            click.echo(f"{new.location} has only a part of the data. Empty it before you try again.", err=True)
            raise
    click.echo(f"Copied {counted(count, 'run')} to {new.location}. Set `store` in crocodile.toml to use it.")
