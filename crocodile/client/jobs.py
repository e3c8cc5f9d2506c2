"""How each job stands: the view that `status`, the dashboard and its API share."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from crocodile.client.catalog import Catalog
from crocodile.model.dependencies import unmet
from crocodile.model.records import JobRecord
from crocodile.model.slots import carried_on
from crocodile.model.times import to_iso


class JobStatus(Struct, frozen=True):
    name: str
    state: str
    """broken, paused, running (a run is), stopped; or, under a supervisor, scheduled or (with no schedule) ready."""
    schedule: str
    """In words."""
    queue: str
    paused: bool
    error: str | None
    pid: int | None
    """Of a supervisor that serves it."""
    next_run_at: float | None
    pending: int
    running_runs: int
    waiting_for: list[str]
    record: JobRecord

    def settings(self) -> dict[str, dict[str, Any]]:
        """Those that are not defaults, as written, and where each comes from. Alert addresses are hidden."""
        origins = self.record.definition.without_secrets().origins()
        return {hook: {"value": _brief(value), "source": source} for hook, (value, source) in origins.items()}

    def to_json(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__struct_fields__ if name != "record"}
        last = self.record.last_run
        return fields | {
            "running": self.pid is not None,
            "next_run_at": to_iso(self.next_run_at),
            "last_run": last and {"id": last.id, "state": last.stage, "finished_at": to_iso(last.finished_at)},
            "last_success_at": to_iso(self.record.last_success_at),
            "failures_in_a_row": self.record.streak,
            "settings": self.settings(),
        }


def _brief(value: object) -> object:
    """A `backoff` method is stored as its first 50 answers."""
    return [*value[:5], "…"] if isinstance(value, list) and len(value) > 20 and not isinstance(value[0], str) else value


def job_statuses(catalog: Catalog, jobs: Mapping[str, JobRecord], *, foresee: bool = True) -> list[JobStatus]:
    """With `foresee`, a job that was never scheduled gets the next run that it would have if it were now."""
    pids, now = {owner.id: owner.pid for owner in catalog.supervisors()}, catalog.store.now()
    missing = {name for job in jobs.values() for name in job.definition.after} - jobs.keys()
    with_upstream = {**jobs, **catalog.store.jobs(missing)} if missing else jobs
    return [
        JobStatus(
            name=name,
            state=_state(job),
            schedule="-" if job.definition.error else job.definition.words(),
            queue=job.definition.queue,
            paused=job.paused,
            error=job.definition.error,
            pid=next((pids[owner] for owner in job.served_by if owner in pids), None),
            next_run_at=_next_slot(job, now) if foresee or job.cursor else None,
            pending=job.pending,
            running_runs=job.counts["running"],
            waiting_for=unmet(job.definition, with_upstream) if job.definition.after else [],
            record=job,
        )
        for name, job in jobs.items()
    ]


def status_of(catalog: Catalog, job: JobRecord) -> JobStatus:
    return job_statuses(catalog, {job.definition.name: job})[0]


def _state(job: JobRecord) -> str:
    if job.definition.error:
        return "broken"
    if job.paused:
        return "paused"
    if job.counts["running"]:
        return "running"
    return "stopped" if not job.served_by else "scheduled" if job.definition.schedule else "ready"


def _next_slot(job: JobRecord, now: float) -> float | None:
    return carried_on(job.definition.schedule, job.cursor, now).next if job.definition.schedule else None


def coming_slots(job: JobRecord, since: float) -> Iterator[float]:
    """On the stored grid while a supervisor keeps it; else as `schedule` would have them if it began at `since`."""
    schedule, cursor = job.definition.schedule, job.cursor
    if schedule is None:
        return iter(())
    if not job.served_by or cursor is None or cursor.key != schedule.key:
        cursor = schedule.begin(since)
    first = cursor.next
    if first is not None and not schedule.once and (first <= since or cursor.last is not None):
        first = schedule.after(since, cursor.anchor)
    return schedule.slots(first, cursor.anchor)
