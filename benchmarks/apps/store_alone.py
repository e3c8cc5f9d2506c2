"""A loop that claims runs, stamps them and records them, with no supervisor, worker, job class or log.

It shows what is left of a drain or a pickup if all of those cost nothing.
"""

import select
import time
from itertools import count

from msgspec import json

import crocodile
from benchmarks.apps.work import stamps
from crocodile.model.changes import Batch, Finish, Want
from crocodile.model.records import Owner

THREADS = 64


def main() -> None:
    client = crocodile.connect()
    store, jobs = client.store, client.catalog.jobs()
    store.join(Owner("alone", "alone", "", 0, store.now(), 3600), jobs)
    wants = [Want(tuple(job.definition.queue for job in jobs.values()), THREADS, THREADS)]
    listener, finishes = store.listen(), list[Finish]()
    for serial in count(1):
        now = store.now()
        (claims,) = store.exchange(Batch("alone", serial, now, now, finishes=finishes, wants=wants)).claims
        for claim in claims:
            stamps.mark(json.decode(claim.args)["n"])
        store.sync()
        end = time.time()
        finishes = [
            Finish(claim.id, claim.job, claim.starts, "succeeded", 1, claim.ready_at, now, end, now - claim.ready_at)
            for claim in claims
        ]
        if not claims:
            select.select([listener], [], [])
            listener.read()


if __name__ == "__main__":
    main()
