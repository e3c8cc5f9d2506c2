"""For your own tests: run a job in this process, and see what your code enqueues."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest import mock

from msgspec import json

from crocodile.client import Client
from crocodile.client.catalog import Catalog
from crocodile.context import ACTIVE_RUN
from crocodile.errors import JobLoadError, UnknownJob, did_you_mean
from crocodile.model.definition import resolve
from crocodile.model.records import Claim
from crocodile.model.settings import job_name
from crocodile.project.folder import Project
from crocodile.project.loading import describe
from crocodile.store import open_store
from crocodile.worker.command import run_command
from crocodile.worker.environment import Environment
from crocodile.worker.outbox import Outbox
from crocodile.worker.running import ActiveRun

Root = str | os.PathLike[str] | None


def run_job(job: str | type, args: Mapping[str, Any] | None = None, *, attempt: int = 1, root: Root = None) -> Any:
    """Makes one attempt at a job, given by name or class, and returns what it returns or raises what it raises.

    Arguments go through JSON and `current_run()` works, as in a worker. No store is touched.
    """
    if isinstance(job, str):
        environment, name = Environment(Project.find(root)), job_name(job)
        if not (file := environment.project.job_file(name)):
            raise UnknownJob(f"There is no job named {job!r}.{did_you_mean(name, environment.project.job_files())}")
        job_class = environment.load(file)
    else:
        environment = Environment(Project(os.fspath(root or ".")))
        name, job_class = job.__module__.rpartition(".")[2], job
    definition = resolve(name, describe(f"{name}.py", job_class, 0))
    if definition.error:
        raise JobLoadError(definition.error)
    now, encoded = time.time(), definition.encode_arguments(args or {})
    run = ActiveRun(Claim(1, name, encoded, "manual", now, now, attempt, attempt, False), definition, Outbox(None))
    token = ACTIVE_RUN.set(run)
    try:
        run.job = job_class()
        if definition.command:
            return run_command(definition.command, run, environment.project.root)
        return environment.call(lambda: run.job.run(**json.decode(encoded)))
    finally:
        ACTIVE_RUN.reset(token)


@contextmanager
def fake_queue(root: Root = None) -> Iterator[Client]:
    """Within it, every client of this process uses an empty store of its own that nothing serves.

    Yields such a client: `queue.runs("send_email")` lists what was enqueued. Names and arguments are checked as ever.
    """
    project = Project.find(root)
    with tempfile.TemporaryDirectory() as folder:
        store = open_store(os.path.join(folder, "store.sqlite3"), fsync=False)
        fake = Catalog(project, store)

        def remember(client: Client, real: Catalog) -> None:
            vars(client)["catalog"] = real

        with mock.patch.object(Client, "catalog", property(lambda _: fake, remember), create=True):
            try:
                yield Client(project, store)
            finally:
                store.close()
