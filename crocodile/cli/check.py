"""The `check` command."""

import os
import time
from collections.abc import Iterator
from importlib.util import find_spec

import click

from crocodile.cli.printing import counted, paint, print_json
from crocodile.cli.session import Session, json_option, pass_session
from crocodile.client.catalog import survey
from crocodile.errors import did_you_mean
from crocodile.model.definition import Definition, resolve
from crocodile.model.dependencies import refuse_bad_graphs
from crocodile.model.settings import READERS, job_name, name_clash


@click.command("check")
@json_option
@pass_session
def project_check(session: Session, as_json: bool) -> None:
    """Load crocodile.toml and every job, run none, and list every problem. Exits 1 if there is one."""
    project = session.project
    config, problems = project.config, []
    files = [file for file in project.python_files() if not file.startswith("_")]
    definitions: dict[str, Definition] = {}
    blueprints = survey(project, files, config.import_timeout) if files else {}
    for file, blueprint in sorted(blueprints.items()):
        name = job_name(file[:-3])
        if name in definitions:
            problems.append((name, name_clash(definitions[name].blueprint.file, file)))
        definitions[name] = resolve(name, blueprint, None, project.overrides.get(name), config.job_defaults)
    known = set(definitions)
    if any(set(job.after) - known for job in definitions.values()):
        known |= session.client.catalog.names()
    definitions = refuse_bad_graphs(definitions, known)
    queues = {job.queue for job in definitions.values()}
    served = {queue for pool in config.pools.values() for queue in config.queues_of(pool, queues)}
    for name, job in definitions.items():
        problems += [(name, problem) for problem in _problems(job, served)]
        if not job.error and job.schedule and job.schedule.begin(time.time()).next is None:
            click.echo(f"Note: {name} will not run again, as its start_at has passed.", err=True)
    if any(pool.source for pool in config.pools.values()):
        from crocodile.sources.checking import source_problems

        problems += source_problems(project, known | session.client.catalog.names())

    if as_json:
        print_json([{"job": name, "problem": problem} for name, problem in problems])
    else:
        broken = {name for name, _ in problems}
        for name, job in definitions.items():
            if name not in broken:
                click.echo(f"{paint('ready')}   {name}: {job.words()}")
        for _, problem in problems:
            click.echo(f"{paint('broken')}  " + problem.replace("\n", "\n        "))
        for variable, hint in _misspelt_variables(known):
            click.echo(f"Note: {variable} overrides nothing.{hint}")
        click.echo(f"{counted(len(definitions), 'job')}, {counted(len(problems), 'problem')}.")
    raise click.exceptions.Exit(1 if problems else 0)


def _problems(job: Definition, served: set[str]) -> list[str]:
    if job.error:
        return [job.error]
    problems = []
    if job.queue not in served:
        problems.append(
            f'{job.name}: no pool serves its queue {job.queue!r}. Add it, or "*", to a pool in crocodile.toml.'
        )
    if (job.schedule or job.after) and job.blueprint.signature and job.blueprint.signature.required:
        problems.append(
            f"{job.name}: run() needs {', '.join(sorted(job.blueprint.signature.required))}, "
            "but a slot brings no arguments. Add defaults."
        )
    if job.notify and not find_spec("apprise"):
        problems.append(f"{job.name}: notify needs Apprise: pip install 'crocodile-jobs[notify]'")
    elif job.notify:
        import apprise

        unread = [url.partition("://")[0] for url in job.notify if not apprise.Apprise().add(url)]
        problems += [f"{job.name}: Apprise cannot read the {scheme}:// address in notify." for scheme in unread]
    return problems


def _misspelt_variables(jobs: set[str]) -> Iterator[tuple[str, str]]:
    for variable in os.environ:
        job, _, hook = variable.lower().rpartition("_job_")
        if job in jobs and hook not in READERS and (hint := did_you_mean(hook, READERS)):
            yield variable, hint
