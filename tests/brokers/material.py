"""The examples and the manual's code, put into a sandbox as they are."""

import re
import shutil

from tests.support.manual import ROOT


def copy_example(name, project):
    litter = shutil.ignore_patterns(".state", "pids", "logs", "app.sqlite3*")
    shutil.copytree(ROOT / "examples/brokers" / name, project.root, dirs_exist_ok=True, ignore=litter)


def listings():
    """By the comment that each begins with."""
    page = (ROOT / "docs/extensions.md").read_text()
    return {title: code for code, title in re.findall(r"```(?:python|toml)\n(# (.*?)\n.*?)```", page, re.DOTALL)}


def source_of(project):
    (source,) = {source for queue in project.client.queues() for source in queue.sources}
    return source
