"""For monitors: Prometheus metrics, and a health check."""

from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from crocodile.client.jobs import JobStatus, job_statuses
from crocodile.client.queues import queue_statuses
from crocodile.web.calls import Call, as_json, route


def _last_duration(job: JobStatus) -> float | None:
    last = job.record.last_run
    return last.finished_at - last.started_at if last and last.started_at else None


class _Snapshot(Collector):
    """The label is `name`, as Prometheus keeps `job` for the scrape's own."""

    def __init__(self, call: Call) -> None:
        self._catalog = call.client.catalog

    def collect(self) -> Iterator[Metric]:
        jobs, supervisors = self._catalog.jobs(), self._catalog.supervisors()
        runs = GaugeMetricFamily("crocodile_runs", "Runs kept, by stage.", labels=["name", "queue", "stage"])
        finished = CounterMetricFamily("crocodile_runs_finished", "Runs ever finished.", labels=["name", "state"])
        gauges: dict[str, GaugeMetricFamily] = {}

        def gauge(name: str, meaning: str, labels: dict[str, str], value: float | None) -> None:
            if name not in gauges:
                gauges[name] = GaugeMetricFamily(f"crocodile_{name}", meaning, labels=list(labels))
            if value is not None:
                gauges[name].add_metric(list(labels.values()), value)

        for job in job_statuses(self._catalog, jobs):
            for stage, count in job.record.counts.items():
                runs.add_metric([job.name, job.queue, stage], count)
            finished.add_metric([job.name, "succeeded"], job.record.successes)
            finished.add_metric([job.name, "failed"], job.record.failures)
            labels, record = {"name": job.name}, job.record
            gauge("job_paused", "1 while the job is paused.", labels, job.paused)
            gauge("job_broken", "1 while the job cannot be loaded.", labels, bool(job.error))
            gauge("job_failures_in_a_row", "Failed runs since the last success.", labels, record.streak)
            gauge("job_last_success_timestamp_seconds", "When the job last succeeded.", labels, record.last_success_at)
            gauge("job_next_run_timestamp_seconds", "The job's next slot.", labels, job.next_run_at)
            gauge("job_last_duration_seconds", "How long its last finished run took.", labels, _last_duration(job))
        for queue in queue_statuses(self._catalog, jobs, supervisors):
            labels = {"queue": queue.name}
            gauge("queue_pending", "Pending runs.", labels, queue.pending)
            gauge("queue_ready", "Pending runs that are due.", labels, queue.ready)
            gauge("queue_running", "Running runs.", labels, queue.running)
            gauge("queue_capacity", "Runs that its pools can have at once.", labels, queue.capacity)
        gauge("supervisors", "Supervisors that are alive.", {}, len(supervisors))
        yield from (runs, finished, *gauges.values())


def metrics(call: Call) -> Response:
    return Response(generate_latest(_Snapshot(call)), media_type="text/plain; version=0.0.4; charset=utf-8")


def health(call: Call) -> Response:
    call.client.store.owners()
    return as_json({"status": "ok"})


ROUTES = [route("GET", "/metrics", metrics), route("GET", "/healthz", health)]
