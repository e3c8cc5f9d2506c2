"""SQLite's planner can turn a seek into a scan. Its steps are counted here, so no clock is needed to see that."""

from itertools import count

import pytest

from crocodile.model import amendments
from crocodile.model.changes import Advance, Release, Retention
from crocodile.model.records import STAGES
from crocodile.model.schedule import Cursor
from crocodile.store import open_store
from tests.store.driver import NOW, finish, new_run, owner, ready_driver

OPERATIONS = {
    **{f"search {stage}": lambda drive, stage=stage: drive.find(stages=(stage,), limit=5) for stage in STAGES},
    "search a later page": lambda drive: drive.find(before=(NOW, 2**40), since=NOW, limit=5),
    "search by key": lambda drive: drive.find(key="7"),
    "enqueue by key": lambda drive: drive.add(key="7"),
    "claim and succeed": lambda drive: drive.exchange(finishes=[finish(claim) for claim in drive.claim(3)]),
    "take and fail": lambda drive: drive.end(drive.start(), "failed"),
    "advance": lambda drive: drive.exchange(advances=[Advance("a", None, Cursor("k", NOW, NOW), [new_run()], 1)]),
    "release": lambda drive: drive.exchange(releases=[Release("a", {}, {"b": 1}, None)]),
    "cancel": lambda drive: drive.store.amend([amendments.cancel(drive.get(drive.add()), NOW, "test")]),
    "heartbeat": lambda drive: drive.store.heartbeat(owner("one")),
    "adopt": lambda drive: drive.store.adopt("one", drive.seen("two")),
    "prune": lambda drive: drive.prune(Retention(0, 10**6, 0)),
    "jobs": lambda drive: drive.store.jobs(),
}


def filled(path, size):
    """With that many runs in each stage but running, half of them due together."""
    drive = ready_driver(open_store(str(path), fsync=False))
    drive.join("two")
    times = [NOW - max(0, number - size // 2) for number in range(size)]
    for stage in ("succeeded", "failed", "cancelled", "retrying"):
        drive.store.enqueue([new_run(at=at) for at in times], NOW)
        drive.exchange(finishes=[finish(claim, stage, ready_at=NOW + 99) for claim in drive.claim(size)])
    drive.store.enqueue([new_run(at=at + 2 * size, stage="delayed", key=str(at)) for at in times[size // 2 :]], NOW)
    for stage in ("blocked", "skipped", "ready"):
        drive.store.enqueue([new_run(at=at, stage=stage) for at in times], NOW)
    drive.claim(3)
    drive.prune(Retention(0, 10**6, 0))
    return drive


@pytest.fixture(scope="module")
def small_and_large(tmp_path_factory):
    drivers = [filled(tmp_path_factory.mktemp("work") / "store", size) for size in (100, 2000)]
    yield drivers
    for drive in drivers:
        drive.store.close()


@pytest.mark.parametrize("name", OPERATIONS)
def test_work_does_not_grow_with_the_runs_kept(small_and_large, name):
    def steps(drive):
        counter = count()
        drive.store._db.read(lambda db: db.set_progress_handler(lambda: next(counter) < 0, 1))
        OPERATIONS[name](drive)
        return next(counter)

    small, large = map(steps, small_and_large)
    assert 0 < large < 1.5 * small
