"""The checks can fail: a sound record passes, and each way of doctoring it trips the one check that it should."""

from dataclasses import replace
from itertools import islice
from random import Random

import pytest

from tests.faults import checks, witness
from tests.faults.faults import WEIGHTS
from tests.faults.record import Ack, Execution, Exit, Fault, Footprint, Record, read_executions
from tests.faults.storm import draw


def execution(job, run, began, lasts=0.0, due=100.0, supervisor=1, worker=10):
    return Execution(job, run, run, supervisor, worker, due, began, began + lasts)


def add(record, *executions):
    """With the store's counts to match."""
    record.executions = sorted([*record.executions, *executions], key=lambda each: each.began)
    for job in {each.job for each in executions}:
        succeeded = len({each.run for each in record.executions if each.job == job})
        record.stored[job] = {"succeeded": succeeded, "failed": 0, "unfinished": 0}


@pytest.fixture
def record():
    """Run 1 went well. Run 2 was cut off with its worker and executed again."""
    record = Record(
        acks=[Ack("quick", 1, 1, 0), Ack("quick", 2, 2, 100.5)],
        faults=[Fault("kill_worker", 102, 102, 1, frozenset([11]))],
        exits=[Exit(1, 300, 0, True)],
        footprints=[Footprint(at, 30 * 2**20, 15) for at in range(100, 300, 2)],
        healed_at=103,
    )
    add(record, execution("quick", 1, 101), execution("tick", 3, 104, due=104))
    add(record, execution("quick", 2, 101, worker=11), execution("quick", 2, 103))
    return record


def more_repeats_than_a_supervisor_holds(record):
    record.faults.append(Fault("kill_supervisor", 102, 102, 2))
    for run in range(100, 103):
        add(record, execution("plain", run, 101, supervisor=2), execution("plain", run, 103))


def grow(record, **growth):
    record.footprints[-30:] = [each._replace(**growth) for each in record.footprints[-30:]]


def change_the_fault(record, **changes):
    record.faults[0] = replace(record.faults[0], **changes)


DOCTORINGS = [
    ("one_run_per_slot", lambda record: add(record, execution("tick", 4, 105, due=104))),
    ("none_early", lambda record: add(record, execution("tick", 4, 104.999, due=105))),
    ("none_early", lambda record: record.acks.append(Ack("quick", 1, 1, due=101.5))),
    ("schedules_go_on", lambda record: setattr(record, "healed_at", 105)),
    ("nothing_lost", lambda record: record.acks.append(Ack("quick", 9, 9, 0))),
    ("nothing_lost", lambda record: add(record, replace(execution("quick", 9, 105), token=1))),
    ("store_agrees", lambda record: record.stored["quick"].update(succeeded=1, unfinished=1)),
    ("store_agrees", lambda record: record.stored["quick"].update(succeeded=3)),
    ("store_agrees", lambda record: add(record, execution("hostile", 9, 105))),
    ("twice_only_if_cut_off", lambda record: add(record, execution("quick", 1, 105))),
    ("twice_only_if_cut_off", lambda record: add(record, execution("quick", 2, 105))),
    ("twice_only_if_cut_off", lambda record: change_the_fault(record, supervisor=None, workers=None)),
    ("twice_only_if_cut_off", lambda record: change_the_fault(record, supervisor=2)),
    ("twice_only_if_cut_off", lambda record: change_the_fault(record, began=104, ended=104)),
    ("twice_only_if_cut_off", more_repeats_than_a_supervisor_holds),
    ("concurrency_holds", lambda record: add(record, *(execution("limited", run, 105, 1) for run in (7, 8, 9)))),
    ("rate_holds", lambda record: add(record, *(execution("rated", 10 + n, 105 + n / 120) for n in range(120)))),
    ("no_process_outlives_its_supervisor", lambda record: add(record, execution("slow", 9, 299, 10))),
    ("no_process_outlives_its_supervisor", lambda record: record.strays.add("sleep")),
    ("supervisors_survive", lambda record: record.exits.append(Exit(2, 200, 1, False))),
    ("bystander_unharmed", lambda record: setattr(record, "bystander_harmed", True)),
    ("footprint_is_flat", lambda record: grow(record, memory=40 * 2**20)),
    ("footprint_is_flat", lambda record: grow(record, descriptors=20)),
]


def test_a_sound_record_passes(record):
    assert checks.violations(record) == {}


@pytest.mark.parametrize(("check", "doctor"), DOCTORINGS)
def test_a_doctored_record_fails(record, check, doctor):
    doctor(record)
    assert list(checks.violations(record)) == [check]


@pytest.mark.parametrize(("began", "violated"), [(310.5, []), (316, ["no_process_outlives_its_supervisor"])])
def test_workers_that_are_frozen_at_their_supervisors_death_must_go_once_they_thaw(record, began, violated):
    record.faults.append(Fault("freeze_supervisor", 299, 310, 1))
    add(record, execution("slow", 9, began))
    assert list(checks.violations(record)) == violated


def test_every_check_is_shown_to_fail():
    assert {check for check, _ in DOCTORINGS} == {check.__name__ for check in checks.CHECKS}


def test_marks_are_read_as_executions():
    marks = [(b"slow", True, 1, 10, 7, 7, 100, 101), (b"quick", True, 1, 10, 8, 8, 100, 102)]
    marks.append((b"slow", False, 1, 10, 7, 7, 100, 103))
    read = read_executions(b"".join(witness.MARK.pack(*mark) for mark in marks))
    assert read == [execution("slow", 7, 101, 2), execution("quick", 8, 102)]


def test_a_seed_fixes_the_order_of_the_faults():
    first, again, other = (list(islice(draw(WEIGHTS["redis"], Random(seed)), 100)) for seed in (1, 1, 2))
    assert first == again != other
