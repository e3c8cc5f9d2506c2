"""Deciding, for each line of a crontab, which job file it is or becomes."""

import os
from collections import defaultdict
from pathlib import Path

from msgspec import Struct

from crocodile.crontab.naming import choose_names
from crocodile.crontab.reading import Entry, Refusal, read_crontab
from crocodile.crontab.source import Origin, origin_in, origin_of, render
from crocodile.crontab.translating import Draft, has_user_column, translate
from crocodile.project.folder import Project


class NewJob(Struct, frozen=True):
    name: str
    draft: Draft

    @property
    def source(self) -> str:
        return render(self.name, self.draft)


class Import(Struct):
    new: list[NewJob] = []
    present: list[tuple[Entry, str]] = []
    """Each with the file that an earlier import made of it."""
    refused: list[Refusal] = []


def plan_import(project: Project, data: bytes, system: bool | None, reserved: frozenset[str] = frozenset()) -> Import:
    """Writes nothing. `system` says whether lines name a user; None leaves it to the lines."""
    lines = read_crontab(data)
    entries = [line for line in lines if isinstance(line, Entry)]
    plan = Import(refused=[line for line in lines if isinstance(line, Refusal)])
    system = has_user_column(entries) if system is None else system

    earlier, drafts, unmatched = _earlier_imports(project), [], []
    for entry in entries:
        if files := earlier[origin_of(entry)]:
            plan.present.append((entry, files.pop(0)))
        else:
            unmatched.append(entry)
    # A file that no line has claimed may be that of a line whose variables have changed since.
    unclaimed = {origin.line: files[0] for origin, files in earlier.items() if files}
    for entry in unmatched:
        try:
            if file := unclaimed.pop(origin_of(entry).line, None):
                raise ValueError(
                    f"it was imported as jobs/{file}, with other variables. Edit that file, or delete it and import "
                    "again. To have both, remove its `# crontab line` comment"
                )
            drafts.append(translate(entry, system))
        except ValueError as problem:
            plan.refused.append(Refusal(entry.number, entry.text, str(problem).rstrip(".")))
    plan.refused.sort(key=lambda refusal: refusal.number)
    names = choose_names(drafts, {*project.job_files(), *reserved})
    plan.new = [NewJob(name, draft) for name, draft in zip(names, drafts, strict=True)]
    return plan


def _earlier_imports(project: Project) -> defaultdict[Origin, list[str]]:
    found = defaultdict(list)
    for file in project.python_files():
        path = Path(project.jobs_dir, file)
        if path.is_file() and (origin := origin_in(path.read_bytes())):
            found[origin].append(file)
    return found


def write_job(project: Project, job: NewJob) -> None:
    """The file appears whole, as a supervisor may be watching, and never in place of another."""
    os.makedirs(project.jobs_dir, exist_ok=True)
    draft = os.path.join(project.jobs_dir, f".{job.name}.{os.urandom(4).hex()}")
    fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if job.draft.holds_secrets else 0o666)
    try:
        with open(fd, "w", encoding="utf-8") as file:
            file.write(job.source)
        os.link(draft, os.path.join(project.jobs_dir, f"{job.name}.py"))
    finally:
        os.unlink(draft)
