"""The `import-crontab` command."""

import os
import subprocess
from typing import BinaryIO

import click

from crocodile.cli.printing import counted, one_line
from crocodile.cli.root import ACTIONS, COMMANDS
from crocodile.cli.session import Session, pass_session
from crocodile.crontab.importing import Import, plan_import, write_job
from crocodile.crontab.reading import MAX_BYTES
from crocodile.errors import CrocodileError
from crocodile.model.arguments import printable

_SECRETS_NOTE = "A variable looks like a secret, so only you can read the file. Keep it out of version control."


@click.command("import-crontab")
@click.argument("file", type=click.File("rb"), required=False)
@click.option(
    "--system/--no-system",
    default=None,
    help="Whether a user comes before each command, as in /etc/crontab. [default: by the path, else the lines]",
)
@click.option("--dry-run", is_flag=True, help="Print the job files, and write none.")
@pass_session
def project_import_crontab(session: Session, file: BinaryIO | None, system: bool | None, dry_run: bool) -> None:
    """Write a job file for each line of FILE, of standard input (-) or, with neither, of `crontab -l`.

    No file is overwritten, and a line that was imported before is left alone. A line that cannot be carried over is
    named, and the exit code is then 1. The crontab itself is not changed.
    """
    if system is None and file is None:
        system = False
    elif system is None and _is_system_path(getattr(file, "name", "")):
        system = True
    project = session.project_to_write()
    data = file.read(MAX_BYTES + 1) if file else _installed_crontab()
    plan = plan_import(project, data, system, frozenset({*COMMANDS, *ACTIONS}))

    for job in plan.new:
        if dry_run:
            click.echo(f"# jobs/{job.name}.py\n{job.source}")
        else:
            write_job(project, job)
            click.echo(f"Line {job.draft.entry.number}: wrote jobs/{job.name}.py")
    _report(plan, dry_run)
    raise click.exceptions.Exit(1 if plan.refused else 0)


def _is_system_path(path: object) -> bool:
    folder, name = os.path.split(os.path.abspath(str(path)))
    return os.path.basename(folder) == "cron.d" or (os.path.basename(folder), name) == ("etc", "crontab")


def _installed_crontab() -> bytes:
    try:
        listed = subprocess.run(["crontab", "-l"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        raise CrocodileError("There is no `crontab` program here. Name the file: import-crontab FILE") from None
    if listed.returncode:
        raise CrocodileError(f"`crontab -l` failed: {one_line(listed.stderr.decode(errors='replace'), 200)}")
    return listed.stdout


def _report(plan: Import, dry_run: bool) -> None:
    for entry, file in plan.present:
        click.echo(f"Line {entry.number}: already imported as jobs/{file}")
    notes: dict[str, list[str]] = {}
    for job in plan.new:
        for note in [*job.draft.notes, _SECRETS_NOTE] if job.draft.holds_secrets else job.draft.notes:
            notes.setdefault(note, []).append(job.name)
    for note, names in notes.items():
        click.echo(f"Note ({', '.join(names) if len(names) <= 5 else counted(len(names), 'job')}): {note}")
    for refusal in plan.refused:
        click.echo(f"Line {refusal.number} was not carried over: {one_line(printable(refusal.reason), 300)}.", err=True)
        click.echo(f"    {one_line(printable(refusal.text), 200)}", err=True)
    click.echo(
        f"{counted(len(plan.new), 'job')} {'to write' if dry_run else 'written'}, {len(plan.present):,} already there, "
        f"{counted(len(plan.refused), 'line')} not carried over."
    )
    if plan.new and not dry_run:
        click.echo("Next: `crocodile check`, take the imported lines out of cron, then `crocodile up`.")
