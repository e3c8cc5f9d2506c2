"""One turn of a source: take what there is room for, store it, and only then acknowledge it."""

import time
from collections.abc import Callable

from crocodile.client.catalog import Catalog
from crocodile.errors import QueueFull, UnknownJob
from crocodile.model.arguments import printable
from crocodile.model.changes import Room
from crocodile.model.records import NewRun
from crocodile.sources import Message, Source
from crocodile.sources.options import Recipe
from crocodile.sources.reading import Unreadable, read_message
from crocodile.sources.reporting import Reporter

_LARGEST_BATCH = 500
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.2
_ROSTER_LIFE = 2.0
_LONGEST_REASON = 500


class Intake:
    def __init__(
        self, catalog: Catalog, recipe: Recipe, reporter: Reporter, sleep: Callable[[float], object] = time.sleep
    ) -> None:
        self._catalog, self._recipe, self._reporter, self._sleep = catalog, recipe, reporter, sleep
        self._fed = {recipe.job} if recipe.job else set()
        """Jobs that messages have named. Another pool may serve them, and must not be flooded either."""
        self._watched: set[str] = set()
        self._watched_until = 0.0
        self._pause = _FIRST_PAUSE

    def turn(self, source: Source) -> None:
        if self._recipe.job:
            try:
                self._catalog.definition(self._recipe.job)
            except UnknownJob as error:  # Not the messages' fault, so they stay where they are.
                raise self._recipe.problem(f"job: {error}") from None
        if (room := self._room()) <= 0:
            self._wait_for_room(source)
            return
        self._pause, began = _FIRST_PAUSE, time.monotonic()
        messages = list(source.receive(min(room, _LARGEST_BATCH)))
        self._take(source, messages)
        self._reporter.report("connected")
        if not messages:
            self._idle(began + source.poll_interval - time.monotonic())

    def _take(self, source: Source, messages: list[Message]) -> None:
        runs, readable, unreadable = [], [], []
        for message in messages:
            try:
                runs.append(read_message(self._catalog, message, self._recipe.name, self._recipe.job))
                readable.append(message)
            except Unreadable as error:
                unreadable.append((message, printable(str(error))[:_LONGEST_REASON]))
        if runs:
            self._store(source, runs)
            source.acknowledge(readable)
            self._reporter.taken += len(runs)
        for message, reason in unreadable:
            source.set_aside(message, reason)
            print(f"Set aside {'a message' if message.id is None else f'message {message.id!r:.100}'}: {reason}")
            self._reporter.count_set_aside(reason)

    def _store(self, source: Source, runs: list[NewRun]) -> None:
        catalog, store = self._catalog, self._catalog.store
        self._fed.update(run.job for run in runs)
        limits = catalog.config.max_pending
        queues = [catalog.definition(run.job).queue for run in runs]
        if not limits.keys() & set(queues):
            store.enqueue(runs, store.now())
            return
        # One by one, since a batch may be larger than the limit itself.
        for run, queue in zip(runs, queues, strict=True):
            while True:
                try:
                    store.enqueue([run], store.now(), room=Room(queue, limits[queue]) if queue in limits else None)
                    break
                except QueueFull:
                    self._wait_for_room(source)

    def _room(self) -> int:
        """Runs that wait for their time or for a retry do not count: a few failures must not halt the stream."""
        store, config = self._catalog.store, self._catalog.config
        if time.monotonic() >= self._watched_until:
            queues = {name: job.definition.queue for name, job in store.jobs().items() if not job.definition.removed}
            served = config.queues_of(self._recipe.pool, queues.values())
            self._watched = {name for name, queue in queues.items() if queue in served}
            self._watched_until = time.monotonic() + _ROSTER_LIFE
        jobs = store.jobs(self._watched | self._fed).values()
        room = self._recipe.backlog - sum(job.counts["ready"] + job.counts["blocked"] for job in jobs)
        for queue in config.max_pending.keys() & {job.definition.queue for job in jobs}:
            pending = sum(job.pending for job in jobs if job.definition.queue == queue)
            room = min(room, config.max_pending[queue] - pending)
        return room

    def _wait_for_room(self, source: Source) -> None:
        source.keep_alive()
        self._reporter.report("waiting")
        self._sleep(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _idle(self, seconds: float) -> None:
        """In slices, so that a source that polls rarely does not read as stalled."""
        while seconds > 0:
            self._sleep(min(seconds, 1.0))
            self._reporter.report("connected")
            seconds -= 1.0
