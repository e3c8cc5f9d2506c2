"""Templates, and how values look in them."""

import os
import re
import zlib
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Raw, json
from starlette.responses import HTMLResponse, Response

from crocodile.client.reports import format_share
from crocodile.model.durations import format_duration
from crocodile.model.records import FINAL, PENDING, RunRecord
from crocodile.web.calls import Call
from crocodile.web.searching import STAGE_WORDS

STATIC = Path(__file__).with_name("static")
LONGEST_SHOWN = 20_000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def render(call: Call, template: str, **values: Any) -> Response:
    project = call.client.project
    page = templates.get_template(template).render(
        url=call.url,
        url_with=call.url_with,
        query=call.query,
        now=call.now,
        can_change=not call.site.read_only,
        project_name=os.path.basename(project.root) if project else "",
        version=_static_version(),
        **values,
    )
    return HTMLResponse(page)


@cache
def _static_version() -> str:
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in sorted(STATIC.iterdir()))):x}"


def utc(instant: float) -> str:
    return f"{datetime.fromtimestamp(int(instant), UTC):%Y-%m-%dT%H:%M:%SZ}"


def _time(instant: float | None, style: str = "relative") -> Markup:
    """The page's script rewrites it in the viewer's zone."""
    if instant is None:
        return Markup("–")
    text = utc(instant)
    return Markup(f'<time datetime="{text}" data-style="{style}">{text[:10]} {text[11:19]} UTC</time>')


def duration(seconds: float | None) -> str:
    return "–" if seconds is None else format_duration(max(seconds, 0))


def number(value: float) -> str:
    if value % 1 == 0 or value >= 100:
        return f"{value:,.0f}"
    return f"{value:,.1f}" if value >= 1 else f"{value:.2g}"


def _clip(value: object, most: int = LONGEST_SHOWN) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _pretty(encoded: str) -> str:
    """Indenting a large, deep value could make it a hundred times as long."""
    return json.format(encoded) if len(encoded) <= LONGEST_SHOWN else encoded


def _brief_arguments(encoded: str) -> str:
    if len(encoded) > 1000:
        return _clip(encoded, 120)
    values = json.decode(encoded, type=dict[str, Raw]) if encoded != "{}" else {}
    return _clip(" ".join(f"{name}={bytes(value).decode()}" for name, value in values.items()), 120)


def _stage_word(run: RunRecord, now: float) -> str:
    if run.stage == "delayed" and run.ready_at < now:
        return "overdue"
    return "cancelling" if run.cancelling else STAGE_WORDS.get(run.stage, run.stage)


def run_time(run: RunRecord, now: float) -> float | None:
    end = now if run.stage == "running" else run.finished_at
    return None if run.started_at is None or end is None else max(0.0, end - run.started_at)


templates = Environment(
    loader=FileSystemLoader([STATIC.with_name("templates"), STATIC]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals.update(PENDING=PENDING, FINAL=FINAL, LONGEST_SHOWN=LONGEST_SHOWN)
templates.filters.update(
    time=_time,
    utc=utc,
    duration=duration,
    number=number,
    share=lambda share: "–" if share is None else format_share(share),
    clip=_clip,
    pretty=_pretty,
    brief_arguments=_brief_arguments,
    stage_word=_stage_word,
    run_time=run_time,
    plain=lambda text: _TERMINAL_CODES.sub("", text),
    as_json=lambda value: json.encode(value).decode(),
)
