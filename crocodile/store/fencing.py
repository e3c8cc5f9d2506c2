"""Refusing stale finishes. They are rare, so a store checks a batch only as a whole, and they are sorted out here."""

from collections.abc import Callable, Sequence

from msgspec import structs

from crocodile.model.changes import Answer, Batch
from crocodile.model.records import FINAL, RunRecord

Apply = Callable[[Batch, list[int]], Answer | None]
"""Gets a batch and the `refused` of its answer. Changes nothing and gives None unless every finish holds: its run is
running under the owner with those `starts`, and is not `cancelling` if it would be pending again."""


def fenced(batch: Batch, apply: Apply, get: Callable[[Sequence[int]], list[RunRecord]]) -> Answer:
    refused: list[int] = []
    while (answer := apply(batch, refused)) is None:
        runs = get([finish.run_id for finish in batch.finishes])
        held = {(run.id, run.starts): run for run in runs if run.stage == "running" and run.owner == batch.owner}
        kept = []
        for finish in batch.finishes:
            if (run := held.pop((finish.run_id, finish.starts), None)) is None:
                refused.append(finish.run_id)
            elif run.cancelling and finish.stage not in FINAL:
                kept.append(structs.replace(finish, stage="cancelled"))
            else:
                kept.append(finish)
        batch = structs.replace(batch, finishes=kept)
    return answer
