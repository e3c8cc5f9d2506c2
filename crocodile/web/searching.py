"""The filters of a list of runs, as a URL carries them."""

import math
from collections.abc import Mapping
from typing import cast

from msgspec import structs

from crocodile.client import Client
from crocodile.client.enqueuing import read_option
from crocodile.client.filters import RunFilter
from crocodile.errors import SettingError, did_you_mean
from crocodile.model.records import Page
from crocodile.model.settings import whole_number
from crocodile.model.times import to_datetime

FILTERS = ("job", "state", "queue", "key", "since", "until", "text")
MAX_LIMIT = 1000
STAGE_WORDS = {"retrying": "failing", "blocked": "waiting", "delayed": "future", "ready": "overdue"}
_STAGES = {word: stage for stage, word in STAGE_WORDS.items()}


def read_filters(client: Client, given: Mapping[str, str], now: float) -> RunFilter:
    """`state` may also be one of the dashboard's words for a pending run."""
    if unknown := given.keys() - set(FILTERS):
        name = min(unknown)
        raise SettingError(f"Runs have no filter {name!r}.{did_you_mean(name, FILTERS)} Use {', '.join(FILTERS)}.")
    filters = cast(RunFilter, {name: value.strip() for name, value in given.items() if value.strip()})
    words = [word.strip().lower() for word in given.get("state", "").split(",") if word.strip()]
    filters["state"] = [_STAGES.get(word, word) for word in words]
    if words in (["overdue"], ["future"]) and not client.catalog.supervisors():
        # Nothing is there to make a delayed run ready, so only its time tells.
        bounds = client.query(since=filters.get("since"), until=filters.get("until"))
        if words == ["overdue"]:
            filters["state"] = ["ready", "delayed"]
            filters["until"] = to_datetime(min(bounds.until or now, now + 1e-6))
        else:
            filters["since"] = to_datetime(max(bounds.since or now, now))
    return filters


def search(client: Client, parameters: Mapping[str, str], now: float, limit: int) -> Page:
    """One page, with `limit` and `before` read from the parameters too."""
    given = dict(parameters)
    limit = read_option("limit", given.pop("limit", limit), whole_number(1, MAX_LIMIT))
    before = read_option("before", given.pop("before"), _read_place) if "before" in given else None
    query = client.query(limit=limit, **read_filters(client, given, now))
    return client.store.search(structs.replace(query, before=before))


def next_place(page: Page) -> str | None:
    return f"{page.more[0]!r}_{page.more[1]}" if page.more else None


def _read_place(text: str) -> tuple[float, int]:
    due_at, _, run_id = text.partition("_")
    try:
        if math.isfinite(float(due_at)):
            return float(due_at), whole_number(0, 2**53)(run_id)
    except ValueError:
        pass
    raise ValueError("expected the value from the previous page's link")
