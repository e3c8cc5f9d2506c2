"""The manual's examples are run, and its reference is held against the code."""

import re
import subprocess
import sys
import tomllib

import pytest

from crocodile.cli.root import ACTIONS, COMMANDS
from crocodile.client import Run
from crocodile.model.settings import READERS
from crocodile.project import config
from tests.support.manual import ROOT, blocks, examples, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/jobs.md", "docs/schedules.md", "docs/queue.md"])
def test_examples_run(project, page):
    supervisor = None
    for language, text in blocks(ROOT / page):
        if language == "toml":
            project.configure(text)
        elif language == "python" and text.startswith("# jobs/"):
            project.write(text.split()[1], text)
        elif language == "python":
            supervisor = supervisor or project.up()
            subprocess.run([sys.executable, "-c", text], cwd=project.root, env=project.env, check=True)
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                printed = shell(project, command)
                assert all(line in printed for line in shown.splitlines())
    assert "0 problems" in project.cli("check").stdout


def test_new_writes_the_file_that_the_readme_shows(project):
    project.cli("new", "dummy")
    assert ("python", f"# jobs/dummy.py\n{(project.root / 'jobs/dummy.py').read_text()}") in blocks(ROOT / "README.md")


def test_a_pool_gets_numbered_supervisors(project):
    project.configure(examples("queue.md", "toml")[0])
    project.write("jobs/ring_alarm.py", examples("queue.md", "python")[0])
    shell(project, examples("queue.md", "sh")[0] * 2)
    served = {owner.name: [pool.name for pool in owner.pools] for owner in project.client.catalog.supervisors()}
    assert served == {"worker1": ["comms"], "worker2": ["comms"]}


def test_completion_is_set_up_in_bash(project):
    line = examples("reference.md", "sh")[0].splitlines()[0]
    assert "_crocodile_completion" in shell(project, f"{line}\ncomplete -p crocodile")


def test_the_extras_to_install_exist():
    named = {extra for page in PAGES for extra in re.findall(r"crocodile-jobs\[(\w+)\]", page.read_text())}
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert named == extras.keys() - {"dev", "bench"}


def test_the_reference_names_everything():
    text = (ROOT / "docs/reference.md").read_text()
    keys = [*config._PROJECT_KEYS.keys() - {"pools", "queues"}, *config._POOL_KEYS, *config._QUEUE_KEYS]
    assert [
        name for name in (*READERS, *ACTIONS, *COMMANDS, *keys, *Run.__struct_fields__) if f"`{name}" not in text
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
