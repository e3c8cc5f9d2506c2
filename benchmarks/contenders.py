"""The queues that are compared, and how each is tuned."""

import sys

from msgspec import Struct

from benchmarks.projects import EXECUTABLE, pool
from benchmarks.results import OURS


class Contender(Struct, frozen=True):
    name: str
    app: str
    """The start of its module's name in `benchmarks.apps`."""
    worker: tuple[str, ...]
    copies: int = 1
    fsync: bool | None = None
    """None leaves the contender's own default."""
    config: str = ""
    environment: dict[str, str] = {}
    league: str = ""
    """Sets one of ours apart from the rest, to be reported in a row of its own."""

    @property
    def is_ours(self) -> bool:
        return self.app == "crocodile"


def _named(product: str, *traits: str, fsync: bool | None = None) -> str:
    durability = "" if fsync is None else f"fsync {'on' if fsync else 'off'}"
    return ", ".join(filter(None, [product, *traits, durability]))


def ours(processes: int = 0, threads: int = 1, fsync: bool | None = None) -> Contender:
    """With no `processes`, the pool is left as it comes."""
    config = ("fsync = false\n" if fsync is False else "") + (pool(processes, threads) if processes else "")
    name = _named(OURS, f"{processes} × {threads}" if processes else "", fsync=fsync)
    return Contender(name, "crocodile", (EXECUTABLE, "up"), config=config)


def supervisors(copies: int, threads: int) -> Contender:
    name = _named(OURS, f"{copies} supervisor{'s' * (copies > 1)} × {threads}")
    return Contender(
        name, "crocodile", (EXECUTABLE, "up", "--name", "worker%"), copies, config=pool(1, threads), league="tuned"
    )


STORE_ALONE = Contender(
    "Our store alone", "crocodile", (sys.executable, "-m", "benchmarks.apps.store_alone"), league="store"
)
_HUEY = (sys.executable, "-m", "huey.bin.huey_consumer", "benchmarks.apps.huey_app.huey")
PLAIN_HUEY = Contender("huey, unconfigured", "huey", _HUEY)


def huey(processes: int = 1, threads: int = 1, fsync: bool | None = None) -> Contender:
    """A consumer has processes or threads, so both take several consumers. On SQLite it polls every 10 ms."""
    workers, kind, copies = (
        (threads, "thread", processes) if threads > 1 or processes == 1 else (processes, "process", 1)
    )
    options = (
        f"--workers {workers} --worker-type {kind} --quiet --no-periodic --delay 0.01 --max-delay 0.01 --backoff 1"
    )
    name = _named("huey", f"{processes} × {threads}", fsync=fsync)
    return Contender(name, "huey", (*_HUEY, *options.split()), copies, fsync)


def dramatiq(processes: int = 2, threads: int = 1) -> Contender:
    options = f"-m dramatiq benchmarks.apps.dramatiq_app --processes {processes} --threads {threads}"
    return Contender(
        f"dramatiq, {processes} × {threads}",
        "dramatiq",
        (sys.executable, *options.split()),
        environment={"dramatiq_queue_prefetch": "1000"},
    )


def taskiq(processes: int = 2) -> Contender:
    options = (
        f"-m taskiq worker benchmarks.apps.taskiq_app:broker --workers {processes} --log-level WARNING --no-parse "
        "--max-async-tasks 1000 --max-prefetch 1000 --max-threadpool-threads 32"
    )
    return Contender(f"taskiq, {processes} × async", "taskiq", (sys.executable, *options.split()))


def celery(copies: int = 2) -> Contender:
    options = (
        "-m celery -A benchmarks.apps.celery_app worker -P solo --without-gossip --without-mingle --without-heartbeat"
    )
    return Contender(f"Celery, {copies} × solo", "celery", (sys.executable, *options.split()), copies)
