"""The manual's code blocks, and a shell to run them in."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(page, language):
    return [text for kind, text in blocks(ROOT / "docs" / page) if kind == language]


def shell(project, script):
    """What the script prints. Programs in the project's bin/ stand in for the machine's."""
    path = f"{project.root / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    return subprocess.check_output(command, cwd=project.root, env=project.env | {"PATH": path}, text=True)
