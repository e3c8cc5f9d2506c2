"""What one invocation knows: the shared options, and the project and client that follow from them."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

from crocodile.errors import CrocodileError

if TYPE_CHECKING:
    from crocodile.client import Client
    from crocodile.project.folder import Project
    from crocodile.supervisor.pidfile import PidsFolder


class Session:
    """Imports as late as it can, so that help and completion stay quick."""

    def __init__(
        self,
        directory: str | None = None,
        daemonize: bool = False,
        pids_dir: str | None = None,
        log_format: str = "text",
    ) -> None:
        self.directory, self.daemonize, self.pids_dir = directory, daemonize, pids_dir
        self.json_log = log_format == "json"
        self.job = ""
        """As it was typed."""

    @cached_property
    def name(self) -> str:
        from crocodile.model.settings import job_name

        return job_name(self.job.removeprefix("jobs/").removesuffix(".py"))

    @cached_property
    def project(self) -> "Project":
        from crocodile.project.folder import Project

        return Project.find(self.directory)

    def project_to_write(self) -> "Project":
        """For commands that make jobs/ where there is none."""
        from crocodile.project.folder import NoProject, Project

        try:
            return Project(self.directory) if self.directory else self.project
        except NoProject:
            return Project(".")

    @cached_property
    def client(self) -> "Client":
        from crocodile.client import connect

        return connect(self.directory)

    @cached_property
    def pids(self) -> "PidsFolder":
        from crocodile.supervisor.pidfile import PidsFolder

        return PidsFolder(self.pids_dir or self.project.pids_dir)

    def job_names(self) -> list[str]:
        try:
            return list(self.project.job_files())
        except CrocodileError:
            return []

    def has_file(self, job: str) -> bool:
        from crocodile.model.settings import job_name

        try:
            return self.project.job_file(job_name(job)) is not None
        except CrocodileError:
            return False


pass_session = click.make_pass_decorator(Session)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """An option read by one of the model's readers."""

    def __init__(self, name: str, reader: Callable[[Any], Any]) -> None:
        self.name, self._reader = name, reader

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._reader(value)
        except ValueError as problem:
            self.fail(f"{value!r}: {problem}", param, ctx)
