"""The `new` command."""

import os

import click

from crocodile.cli.session import Session, pass_session
from crocodile.errors import CrocodileError
from crocodile.model.settings import class_name, is_job_name, job_name

_TEMPLATE = """from crocodile import CrocodileJob


class {class_name}(CrocodileJob):
    interval = 10  # Seconds, or "5m", "1h30m". Or: cron = "0 5 * * *"

    def run(self) -> None:
        print("Still snapping.")
"""


@click.command("new")
@click.argument("name")
@pass_session
def project_new(session: Session, name: str) -> None:
    """Write jobs/NAME.py, a job that runs every 10 seconds. Makes jobs/ if there is none."""
    job = job_name(name.removesuffix(".py").strip().replace(" ", "_"))
    if not is_job_name(job) or not class_name(job).isidentifier():
        raise click.UsageError(
            f"{name!r} cannot be a job's name. Start with a letter; go on with letters, digits and '_'."
        )
    project = session.project_to_write()
    path = os.path.relpath(os.path.join(project.jobs_dir, project.job_file(job) or f"{job}.py"))
    os.makedirs(project.jobs_dir, exist_ok=True)
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(_TEMPLATE.format(class_name=class_name(job)))
    except FileExistsError:
        raise CrocodileError(f"{path} exists, and was left as it is. Choose another name.") from None
    click.echo(f"Wrote {path}. Run it with: crocodile {job} start")
