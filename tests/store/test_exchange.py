"""Both stores: a supervisor's batches."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from crocodile.model import amendments
from crocodile.model.changes import OVERLAP, PAUSED, Advance, Progress, Release, Retention, Want
from crocodile.model.definition import Definition
from crocodile.model.records import KEPT_OUTPUTS, Attempt, Claim, LastRun, Output
from crocodile.model.schedule import Cursor
from crocodile.model.totals import PERIODS, Total, bucket_of
from crocodile.store.protocol import Chunk
from tests.store.driver import HOUR, NOW, Driver, event, finish, ids, new_run


def slot(at=NOW, stage="ready", **more):
    return new_run(at=at, stage=stage, origin="slot", **more)


def cursor(number):
    return Cursor("every 1s", NOW, NOW + number)


def test_a_run_from_claim_to_success(drive):
    run_id = drive.add(args="[1]", at=NOW - 1)
    (claim,) = drive.claim()
    assert claim == Claim(run_id, "a", "[1]", "enqueue", NOW - 1, NOW - 1, 1, 1, False)
    run = drive.get(run_id)
    assert (run.stage, run.owner, run.started_at) == ("running", "one", NOW)
    assert drive.end(claim, started_at=NOW + 0.5, cpu=0.25, memory=2**33, result='"ü"')
    run, job = drive.get(run_id), drive.job()
    assert (run.stage, run.started_at, run.finished_at) == ("succeeded", NOW + 0.5, NOW + 1)
    assert (run.cpu, run.memory, run.result, run.error) == (0.25, 2**33, '"ü"', None)
    assert (job.successes, job.last_success_at) == (1, NOW + 1)
    assert job.last_run == LastRun(run_id, "succeeded", NOW + 0.5, NOW + 1)


def test_order_is_priority_then_time_then_id_across_jobs(drive):
    runs = [new_run("ab"[n % 2], at=NOW - n * 7 % 5, priority=n * 3 % 4 - 2) for n in range(60)]
    given = zip(runs, drive.store.enqueue(runs, NOW), strict=True)
    expected = [run_id for _, _, run_id in sorted((-run.priority, run.ready_at, run_id) for run, run_id in given)]
    assert ids(drive.claim(1) + drive.claim(9) + drive.claim()) == expected


def test_queues_take_turns_and_each_want_has_its_answer(drive):
    drive.define("b", queue="other")
    drive.add_many(9, "a")
    drive.add_many(3, "b")
    wants = [Want(("other", "default"), 8, 2), Want(("empty",), 1, 1), Want(("default",), 9, 9)]
    claims = drive.exchange(wants=wants).claims
    assert ["".join(claim.job for claim in each) for each in claims] == ["bbaabaaa", "", "aaaa"]


def test_a_delayed_run_is_claimed_within_the_horizon_and_not_before(drive):
    run_id = drive.add(at=NOW + 1, stage="delayed")
    drive.add(at=NOW + 2, stage="delayed")
    wants = [Want(("default",), 9, 9)]
    early = drive.exchange(ahead=0.999, wants=wants)
    assert (early.claims, early.wake_at) == ([[]], NOW + 1)
    in_time = drive.exchange(ahead=1, wants=wants)
    assert (ids(in_time.claims[0]), in_time.wake_at) == ([run_id], NOW + 2)
    assert drive.get(run_id).started_at == NOW + 1


def test_a_crowd_of_delayed_runs_keeps_asking_for_attention_until_all_are_ready(drive):
    drive.add_many(5500, stage="delayed")
    assert drive.exchange().wake_at == NOW
    assert None in [drive.exchange().wake_at for _ in range(10)]
    assert drive.counts() == {"ready": 5500}


def test_a_failed_attempt_is_kept_and_the_next_waits(drive):
    claim = drive.start()
    attempt = Attempt(claim.id, 1, 1, NOW, NOW + 1, "raised", "Boom", 0.5, 7)
    drive.end(claim, "retrying", ready_at=NOW + 10, reason="raised", error="Boom", solo=True, record=attempt)
    run = drive.get(claim.id)
    assert (run.stage, run.finished_at, run.reason, run.error) == ("retrying", None, "raised", "Boom")
    assert (drive.claim(), drive.job().last_run) == ([], None)
    drive.now += 10
    (again,) = drive.claim()
    assert again == Claim(claim.id, "a", "{}", "enqueue", NOW, NOW + 10, 2, 2, True)
    drive.end(again)
    run = drive.get(claim.id)
    assert (run.reason, run.error, run.solo) == (None, None, False)
    assert drive.store.details(claim.id).attempts == [attempt]


def test_the_streak_counts_failures_since_the_last_success(drive):
    stages = ["failed", "succeeded", "failed", "cancelled", "failed"]
    drive.exchange(finishes=[finish(drive.start(), stage) for stage in stages])
    job = drive.job()
    assert (job.successes, job.failures, job.streak) == (1, 3, 2)


def test_writes_are_fenced_by_owner_and_starts(drive):
    drive.join("two")
    stale = drive.start()
    drive.end(stale, "ready")
    (current,) = drive.claim()
    for by, claim in (("one", stale), ("two", current)):
        reports = {"outputs": [Output(claim.id, claim.starts, b"x", b"", 1)], "finishes": [finish(claim)]}
        assert drive.exchange(by, progress=[Progress(claim.id, claim.starts, 1, 2)], **reports).refused == [claim.id]
    assert (drive.get(stale.id).done, drive.store.details(stale.id).outputs) == (None, [])
    assert drive.exchange(finishes=[finish(stale), finish(current), finish(current)]).refused == [stale.id] * 2
    assert drive.counts() == {"succeeded": 1}


@pytest.mark.parametrize(("asked", "stored"), [("retrying", "cancelled"), ("succeeded", "succeeded")])
def test_a_cancelling_run_is_not_attempted_again(drive, asked, stored):
    claim = drive.start()
    drive.store.amend([amendments.cancel(drive.get(claim.id), NOW, "test")])
    drive.end(claim, asked)
    run = drive.get(claim.id)
    assert (run.stage, run.cancelling, run.finished_at) == (stored, False, NOW + 1)
    assert [total.kind for total in drive.store.totals(NOW, NOW, "job")] == [stored]


def test_long_and_short_results_of_one_batch_are_kept(drive):
    drive.add_many(150)
    results = {claim.id: f'"{"x" * 10 * claim.id}"' for claim in drive.claim(150)}
    ending = [finish(run, result=results[run.id], cpu=0.5) for run in drive.store.get(list(results))]
    assert drive.exchange(finishes=ending).refused == []
    stored = drive.store.get(list(results))
    assert {run.id: run.result for run in stored} == results
    assert {(run.stage, run.attempt, run.cpu, run.finished_at) for run in stored} == {("succeeded", 1, 0.5, NOW + 1)}


def test_a_stale_finish_costs_the_rest_of_its_batch_nothing(drive):
    drive.add_many(4)
    good, stale, cancelled = drive.claim(3)
    drive.end(stale, "failed")
    drive.store.amend([amendments.cancel(drive.get(cancelled.id), NOW, "test")])
    answer = drive.exchange(
        events=[event()],
        finishes=[finish(good), finish(stale), finish(cancelled, "retrying")],
        wants=[Want(("default",), 9, 9)],
    )
    assert (answer.refused, ids(answer.claims[0]), drive.store.job_events("a", 9)) == ([stale.id], [4], [event()])
    assert drive.counts() == {"succeeded": 1, "failed": 1, "cancelled": 1, "running": 1}
    totals = {total.kind: total.count for total in drive.store.totals(NOW, NOW, "job")}
    assert (totals, drive.job().successes) == ({"succeeded": 1, "failed": 1, "cancelled": 1}, 1)


def test_progress_events_and_the_latest_outputs_are_kept(drive):
    claim, outputs = drive.start(), []
    drive.exchange(progress=[Progress(claim.id, 1, 0, 2.5)], events=[event(run_id=claim.id), event()])
    assert (drive.get(claim.id).done, drive.get(claim.id).total) == (0, 2.5)
    for starts in range(1, KEPT_OUTPUTS + 3):
        outputs.append(Output(claim.id, starts, b"\xff\0head", b"tail\x80", 2**33))
        drive.exchange(outputs=[Output(claim.id, starts, b"so far", b"", 6)])
        drive.exchange(outputs=outputs[-1:], finishes=[finish(claim, "ready")])
        (claim,) = drive.claim()
    details = drive.store.details(claim.id)
    assert (details.outputs, details.events) == (outputs[2:], [event(run_id=claim.id)])
    assert (drive.get(claim.id).done, drive.store.job_events("a", 9)) == (None, [event()])


def test_a_job_at_its_limit_holds_up_no_other(drive):
    drive.define("a", concurrency=2)
    drive.join("two")
    waiting, other = drive.add_many(3000, "a", priority=9), drive.add("b")
    claims = drive.claim(3)
    assert ids(claims) == [*waiting[:2], other]
    assert drive.claim(by="two") == []
    assert drive.exchange(take=waiting[5]).taken is None
    assert ids(drive.exchange(finishes=[finish(claims[0])], wants=[Want(("default",), 9, 9)]).claims[0]) == [waiting[2]]
    drive.define("a", concurrency=3)
    assert ids(drive.claim(by="two")) == [waiting[3]]


def test_concurrent_owners_never_share_a_run(drive, connect):
    run_ids = drive.add_many(200)

    def drain(name):
        own, claimed = Driver(connect()), []
        own.join(name)
        while claims := own.claim(3, name):
            claimed += ids(claims)
        return claimed

    with ThreadPoolExecutor(4) as threads:
        assert sorted(run_id for claimed in threads.map(drain, "wxyz") for run_id in claimed) == run_ids


def test_a_rate_limit_slides_and_counts_from_the_real_start(drive):
    drive.define("a", rate_limit=(2, 10.0))
    drive.add_many(9)
    _, slow = drive.claim()
    drive.end(slow, started_at=NOW + 3, at=NOW + 4)
    drive.now = NOW + 9.9
    held = drive.exchange(wants=[Want(("default",), 9, 9)])
    assert (held.claims, held.wake_at) == ([[]], NOW + 10)
    drive.now = NOW + 10
    assert len(drive.claim()) == 1
    drive.now = NOW + 13
    assert len(drive.claim()) == 1
    drive.now = NOW - 3600
    assert len(drive.claim()) == 2


def test_take_passes_time_pause_and_dependencies(drive):
    drive.store.pause("a", True, event())
    for stage in ("delayed", "blocked"):
        claim = drive.start(at=NOW + 99, stage=stage)
        assert (claim.due_at, claim.ready_at) == (NOW, NOW)
    assert drive.exchange(take=claim.id).taken is drive.exchange(take=99).taken is None
    assert (drive.counts(), drive.exchange().wake_at) == ({"running": 2}, None)


def test_a_slot_is_made_once(drive):
    advance = Advance("a", None, cursor(1), [slot()])
    assert drive.exchange(advances=[advance]).cursors == {}
    refusals = drive.exchange(advances=[advance, Advance("unknown", None, cursor(1), [])]).cursors
    assert refusals == {"a": cursor(1), "unknown": None}
    assert (drive.counts(), drive.job().cursor) == ({"ready": 1}, cursor(1))


def test_a_cursor_of_whole_numbers_equals_what_is_read_back(drive):
    drive.exchange(advances=[Advance("a", None, Cursor("k", 5, 6))])
    assert drive.exchange(advances=[Advance("a", drive.job().cursor, cursor(1))]).cursors == {}


def test_slots_are_skipped_without_room_or_when_paused(drive):
    drive.add()
    drive.exchange(
        advances=[Advance("a", None, cursor(1), [slot(stage="skipped", reason="missed"), slot(), slot()], 1)]
    )
    assert drive.exchange(advances=[Advance("a", cursor(1), cursor(2), [slot()], 1, True)]).cursors == {"a": cursor(1)}
    drive.store.pause("a", True, event())
    drive.exchange(advances=[Advance("a", cursor(1), cursor(2), [slot()])])
    assert [(run.stage, run.reason, run.finished_at) for run in drive.store.get([2, 3, 4, 5])] == [
        ("skipped", "missed", NOW),
        ("ready", None, None),
        ("skipped", OVERLAP, NOW),
        ("skipped", PAUSED, NOW),
    ]


def test_a_finish_makes_room_for_a_slot_that_the_same_batch_claims(drive):
    parts = {"advances": [Advance("a", None, cursor(1), [slot()], 1)], "wants": [Want(("default",), 1, 1)]}
    assert drive.exchange(finishes=[finish(drive.start())], **parts).claims[0][0].origin == "slot"


def test_a_release_unblocks_one_run_or_adds_one(drive):
    drive.define("b", after=("a",))
    later, earlier = drive.add("b", stage="blocked"), drive.add("b", stage="blocked", at=NOW - 1)
    follower = new_run("b", origin="after")
    drive.exchange(releases=[Release("b", {}, {"a": 1}, follower)] * 2)
    assert [(run.stage, run.ready_at) for run in drive.store.get([earlier, later])] == [
        ("ready", NOW),
        ("blocked", NOW),
    ]
    for count in (1, 2, 3):
        drive.exchange(releases=[Release("b", {"a": count}, {"a": count + 1}, follower)])
    assert (drive.counts("b"), drive.job("b").seen) == ({"ready": 3}, {"a": 3})


def test_a_batch_from_before_a_jump_of_the_clock_does_not_reset_a_rate(drive):
    drive.define("a", rate_limit=(2, 1.0))
    drive.add_many(9)
    old = drive.batch("two", wants=[Want(("default",), 1, 1)])
    drive.join("two")
    drive.now += 3600
    assert len(drive.claim()) == 2
    drive.store.exchange(old)
    assert drive.claim() == []


def test_a_first_claim_notes_what_the_job_has_seen(drive):
    drive.define("c")
    drive.define("b", after=("c", "a"))
    drive.end(drive.start("a"))
    drive.end(drive.start("b"), "ready")
    drive.end(drive.start("a"))
    drive.claim()
    assert drive.job("b").seen == {"a": 1, "c": 0}
    drive.exchange(releases=[Release("b", {"c": 0, "a": 1}, {"a": 2, "c": 0}, new_run("b", origin="after"))])
    assert drive.job("b").seen == {"a": 2, "c": 0}


def test_totals_sum_by_hour_or_by_job(drive):
    for job, at in (("a", HOUR + 10), ("b", HOUR + 20), ("a", HOUR + 7210)):
        drive.end(drive.start(job), started_at=at - 2, at=at, wait=0.5 if job == "b" else None)
    ran, waited, totals = bucket_of(2), bucket_of(0.5), drive.store.totals
    assert totals(HOUR + 3599, HOUR + 7200, "hour") == [
        Total(HOUR, None, "succeeded", ran, 2, 4),
        Total(HOUR, None, "wait", waited, 1, 0.5),
        Total(HOUR + 7200, None, "succeeded", ran, 1, 2),
    ]
    assert totals(0, HOUR * 2, "job") == [
        Total(None, "a", "succeeded", ran, 2, 4),
        Total(None, "b", "succeeded", ran, 1, 2),
        Total(None, "b", "wait", waited, 1, 0.5),
    ]
    assert totals(0, HOUR + 7199, "hour", "a") == [Total(HOUR, None, "succeeded", ran, 1, 2)]
    assert totals(0, HOUR * 2, "job", "a") == [Total(None, "a", "succeeded", ran, 2, 4)]
    assert totals(HOUR + 3600, HOUR + 3601, "hour") == []


def test_any_stretch_of_hours_sums_as_its_hours_do(drive):
    chance = random.Random(1)
    added = [
        Total(HOUR + 3600 * chance.randrange(100), chance.choice("ab"), "succeeded", -1, 1, 0) for _ in range(2500)
    ]
    drive.store.restore([Chunk(totals=added[:2400])])
    for each in added[2400:]:
        drive.end(drive.start(each.job), at=each.hour, started_at=None)
    drive.now += 50 * 3600
    drive.prune(Retention(0, 1000, 0))  # It files some of those, on SQLite.
    for _ in range(60):
        since, until = sorted(HOUR + chance.uniform(-5, 105) * 3600 for _ in range(2))
        job, step = chance.choice([None, "a"]), chance.choice(PERIODS)
        wanted = [each for each in added if since - 3600 < each.hour <= until and job in (None, each.job)]
        by_period = {total.hour: total.count for total in drive.store.totals(since, until, "hour", job, step)}
        by_job = {total.job: total.count for total in drive.store.totals(since, until, "job", job)}
        assert by_period == Counter(each.hour // step * step for each in wanted)
        assert by_job == Counter(each.job for each in wanted)


@pytest.mark.parametrize("rate_limit", [None, (100, 1.0)])
def test_runs_that_were_enqueued_together_end_each_in_its_own_way(drive, rate_limit):
    drive.define("a", rate_limit=rate_limit)
    drive.store.enqueue([new_run(stage="delayed", args=str(number)) for number in range(6)], NOW)
    claims = drive.claim()
    assert [(claim.id, claim.args) for claim in claims] == [(number + 1, str(number)) for number in range(6)]
    endings = [(4, "succeeded", NOW + 4), (1, "failed", NOW + 1), (0, "succeeded", None), (2, "succeeded", NOW + 2)]
    drive.exchange(
        finishes=[
            finish(claims[at], stage, NOW + 10 + at, started_at=began, result=f"[{at}]") for at, stage, began in endings
        ]
    )
    for at, stage, began in endings:
        run = drive.get(claims[at].id)
        assert (run.stage, run.started_at, run.finished_at, run.result) == (
            stage,
            began or NOW,
            NOW + 10 + at,
            f"[{at}]",
        )
    assert (drive.find(stages=("running",)), drive.find(stages=("succeeded",))) == ([6, 4], [5, 3, 1])
    assert (drive.job().last_run.id, drive.job().successes) == (3, 3)


def test_a_crowd_of_slots_is_one_batch_like_any_other(drive):
    names = [f"job{number}" for number in range(600)]
    drive.store.define([Definition(name) for name in names], None, NOW)
    drive.join("one", ["a", *names])
    drive.end(stale := drive.start())
    advances = [Advance(name, None, cursor(1), [slot(job=name, stage="delayed")]) for name in names]
    advances[0].expected = advances[300].expected = cursor(0)
    answer = drive.exchange(finishes=[finish(stale)], advances=advances, wants=[Want(("default",), 999, 999)])
    assert (answer.refused, answer.cursors) == ([stale.id], {"job0": None, "job300": None})
    assert [claim.job for claim in answer.claims[0]] == names[1:300] + names[301:]
