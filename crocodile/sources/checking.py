"""For `check`: making each source without opening it. That runs the project's code, so another process does it."""

import os
import subprocess
import sys
from collections.abc import Collection

from msgspec import json

from crocodile.errors import did_you_mean
from crocodile.model.outcomes import describe_exit
from crocodile.project.folder import Project
from crocodile.sources.options import Recipe
from crocodile.sources.reporting import explain
from crocodile.worker.environment import Environment


def source_problems(project: Project, jobs: Collection[str]) -> list[tuple[str, str]]:
    """Each is a table of crocodile.toml, and what is wrong with its source."""
    command, patience = [sys.executable, "-P", "-m", __name__], project.config.import_timeout
    try:
        done = subprocess.run(
            command, input=json.encode(list(jobs)), capture_output=True, cwd=project.root, timeout=patience
        )
    except subprocess.TimeoutExpired:
        return [("pools", f"The sources were not loaded within {patience:g}s. Move slow work into open().")]
    if done.returncode or not done.stdout:
        return [("pools", f"The process that loaded the sources {describe_exit(done.returncode)}.")]
    return json.decode(done.stdout, type=list[tuple[str, str]])


def _main() -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the project's code prints must not get into the answer.
    environment, jobs, problems = Environment(Project(".")), json.decode(sys.stdin.buffer.read()), []
    for pool in environment.project.config.pools.values():
        if not pool.source:
            continue
        try:
            environment.set_up()
            recipe = Recipe(pool)
            if recipe.job and recipe.job not in jobs:
                raise recipe.problem(f"job: There is no job named {recipe.job!r}.{did_you_mean(recipe.job, jobs)}")
        except Exception as error:
            problems.append((f"pools.{pool.name}", explain(error)))
    answer.write(json.encode(problems))
    answer.close()
    os._exit(0)  # Without waiting for threads that the project's code may have started.


if __name__ == "__main__":
    _main()
