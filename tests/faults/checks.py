"""The promises, as functions of a record. Each yields a sentence for every violation."""

from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import accumulate
from statistics import median

from tests.faults import witness
from tests.faults.record import Fault
from tests.faults.workload import HOSTILE, JOBS, SCHEDULED, STARTS_PER_SECOND, STEADY, capacity

TIME_TO_NOTICE = 5.0
"""A process on a loaded machine has this long to act on a thaw, or on the death of its supervisor."""
_ROUNDING = 0.0001
_SETTLED_AFTER = 120.0
_MEMORY_DRIFT, _DESCRIPTOR_DRIFT = 8 * 2**20, 3


def _grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def one_run_per_slot(record):
    slots = _grouped((each for each in record.executions if each.job in SCHEDULED), lambda each: (each.job, each.due))
    for (job, due), executions in slots.items():
        if len(runs := {each.run for each in executions}) > 1:
            yield f"the slot {due} of {job} made the runs {sorted(runs)}"


def none_early(record):
    """While the clock is set back, a time that it had reached before counts as reached."""
    asked = {ack.run: ack.due for ack in record.acks if ack.due}
    shifted_at = [at for at, _ in record.clock]
    furthest = list(accumulate((offset for _, offset in record.clock), max, initial=0.0))
    for each in record.executions:
        clock = each.began + furthest[bisect_right(shifted_at, each.began)]
        if (early := max(each.due, asked.get(each.run, 0)) - clock) > _ROUNDING:
            yield f"{each} began {early:.4f} s early"


def schedules_go_on(record):
    if "tick" in record.stored and not any(
        each.job == "tick" and each.began > record.healed_at for each in record.executions
    ):
        yield "tick did not run again after the last fault"


def nothing_lost(record):
    runs_of = _grouped((each for each in record.executions if each.job in STEADY), lambda each: each.token)
    for ack in record.acks:
        if (runs := {each.run for each in runs_of.get(ack.token, ())}) != {ack.run}:
            yield f"{ack} was executed as the runs {sorted(runs)}" if runs else f"{ack} was never executed"


def store_agrees(record):
    executed = Counter(job for job, _ in {(each.job, each.run) for each in record.executions})
    for job, counts in record.stored.items():
        if job in STEADY and counts != {"succeeded": executed[job], "failed": 0, "unfinished": 0}:
            yield f"{executed[job]} runs of {job} were executed, but the store has {counts}"
        elif job in HOSTILE and (counts["succeeded"] or counts["unfinished"]):
            yield f"every run of {job} must fail, but the store has {counts}"


def _cuts(record):
    """By supervisor, the faults that may have cut runs off. A rogue job that ends its worker is one."""
    rogues = [
        Fault("rogue", each.began, each.began, each.supervisor, frozenset([each.worker]))
        for each in record.executions
        if each.job == "rogue" and witness.MISDEEDS[each.token] in witness.FATAL
    ]
    return _grouped(sorted(record.faults + rogues, key=lambda fault: fault.began), lambda fault: fault.supervisor)


def _may_cut(fault, execution, by):
    if fault.began > by:
        return False
    if fault.workers is None:
        return execution.began < fault.ended + TIME_TO_NOTICE
    return execution.worker in fault.workers


def repeats(record):
    """The executions of each run that had several, hostile ones apart."""
    times = Counter(each.run for each in record.executions)
    again = (each for each in record.executions if times[each.run] > 1 and each.job not in HOSTILE)
    return list(_grouped(again, lambda each: each.run).values())


def twice_only_if_cut_off(record):
    """All executions of a run but one need a fault, and no fault explains more than a supervisor can hold."""
    cuts, explained = _cuts(record), Counter()
    for executions in repeats(record):
        spare = len(executions) - 1
        for each in executions:
            pool, most = JOBS[each.job].pool, capacity(each.job)
            causes = [fault for fault in cuts[each.supervisor] if _may_cut(fault, each, executions[-1].began)]
            # The narrowest cause first, so that a wide one is left for the runs that have no other.
            causes.sort(key=lambda fault: fault.workers is None)
            if spare and (cause := next((fault for fault in causes if explained[fault, pool] < most), None)):
                explained[cause, pool] += 1
                spare -= 1
        if spare:
            yield f"no fault explains why a run was executed again: {executions}"


def concurrency_holds(record):
    """The workers of a frozen supervisor run on until it wakes and finds itself replaced, so theirs do not count."""
    freezes = _grouped((fault for fault in record.faults if fault.ended > fault.began), lambda fault: fault.supervisor)
    limited = (each for each in record.executions if "concurrency" in JOBS[each.job].settings)
    for job, executions in _grouped(limited, lambda each: each.job).items():
        running = []
        for each in executions:
            if not any(_may_cut(fault, each, each.last_seen) for fault in freezes[each.supervisor]):
                running = [*(other for other in running if other.last_seen > each.began), each]
                if len(running) > JOBS[job].settings["concurrency"]:
                    yield f"{job} was over its concurrency: {running}"


def rate_holds(record):
    """The limit is kept when runs are claimed, so those that were claimed just before a second may start in it too."""
    starts = [each.began for each in record.executions if each.job == "rated"]
    most = STARTS_PER_SECOND + record.supervisors * capacity("rated")
    for first, last in zip(starts, starts[most:], strict=False):
        if last - first < 1 and not any(first - 1 < at < last for at, _ in record.clock):
            yield f"rated started {most + 1} times in {last - first:.3f} s from {first}"


def no_process_outlives_its_supervisor(record):
    """Processes that are frozen with their supervisor can notice its death only when they thaw."""
    died_at = {each.supervisor: each.at for each in record.exits}
    for fault in record.faults:
        if fault.kind == "freeze_supervisor" and fault.began <= died_at.get(fault.supervisor, 0) < fault.ended:
            died_at[fault.supervisor] = fault.ended
    for each in record.executions:
        if (late := each.last_seen - died_at.get(each.supervisor, each.last_seen)) > TIME_TO_NOTICE:
            yield f"{each} was running {late:.1f} s after its supervisor had gone"
    for stray in sorted(record.strays):
        yield f"{stray} outlived its supervisor"


def supervisors_survive(record):
    return (f"a supervisor ended by itself: {each}" for each in record.exits if not each.expected)


def bystander_unharmed(record):
    if record.bystander_harmed:
        yield "the process that the forged pidfiles named was signalled"


def footprint_drift(record):
    """Median memory and descriptors in the second quarter, when caches have filled, and in the last."""
    quarter = len(record.footprints) // 4
    if not quarter or record.footprints[-1].at - record.footprints[0].at < _SETTLED_AFTER:
        return None
    return [
        (median(each.memory for each in part), median(each.descriptors for each in part))
        for part in (record.footprints[quarter : 2 * quarter], record.footprints[-quarter:])
    ]


def footprint_is_flat(record):
    if drift := footprint_drift(record):
        (memory, descriptors), (later_memory, later_descriptors) = drift
        if later_memory > memory + _MEMORY_DRIFT:
            yield f"memory grew from {memory:,.0f} to {later_memory:,.0f} bytes"
        if later_descriptors > descriptors + _DESCRIPTOR_DRIFT:
            yield f"descriptors grew from {descriptors} to {later_descriptors}"


CHECKS = [
    one_run_per_slot,
    none_early,
    schedules_go_on,
    nothing_lost,
    store_agrees,
    twice_only_if_cut_off,
    concurrency_holds,
    rate_holds,
    no_process_outlives_its_supervisor,
    supervisors_survive,
    bystander_unharmed,
    footprint_is_flat,
]


def violations(record):
    """By the name of the check, for those that found any."""
    return {check.__name__: found for check in CHECKS if (found := list(check(record)))}


def describe(found, each_at_most=5):
    return "\n".join(
        f"{check}: {len(lines):,}\n" + "\n".join(f"  {line}" for line in lines[:each_at_most])
        for check, lines in found.items()
    )
