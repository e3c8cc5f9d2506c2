"""Tables, times and JSON for a terminal or a pipe. click drops the colour in a pipe."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import click
from msgspec import json

from crocodile.model.durations import format_duration

_COLOURS = {
    **dict.fromkeys(("succeeded", "scheduled", "ready", "connected"), "green"),
    **dict.fromkeys(("failed", "broken", "stalled"), "red"),
    **dict.fromkeys(("pending", "paused", "cancelled", "waiting", "connecting"), "yellow"),
    **dict.fromkeys(("skipped", "stopped"), "bright_black"),
    "running": "cyan",
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _in_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def paint(text: str) -> str:
    """In the colour of the state that it starts with."""
    colour = _COLOURS.get(text.partition(" ")[0])
    return click.style(text, fg=colour) if colour and _in_colour() else text


def one_line(text: str | None, width: int = 80) -> str:
    """With no control characters, so that a job's text cannot drive the terminal."""
    line = _CONTROL.sub(" ", (text or "").strip().partition("\n")[0])
    return line if len(line) <= width else f"{line[: width - 1]}…"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    colour = _in_colour()
    lines = ["  ".join(map(str.ljust, header, widths)).rstrip()]
    for row in rows:
        cells = map(str.ljust, row, widths)
        lines.append("  ".join(map(paint, cells) if colour else cells).rstrip())
    if colour:
        lines[0] = click.style(lines[0], bold=True)
    click.echo("\n".join(lines))


def print_json(value: object) -> None:
    encoded = json.encode(value)
    click.echo(json.format(encoded) if sys.stdout.isatty() else encoded)


@contextmanager
def progress(label: str, length: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes how many more are done. Only a terminal shows the bar."""
    with click.progressbar(length=length, label=label, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        yield bar.update


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_count(done: str, count: int, as_json: bool) -> None:
    if as_json:
        print_json({done: count})
    else:
        click.echo(f"{done.capitalize()} {counted(count, 'run')}.")


def clock(moment: datetime | None) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S") if moment else "-"


def relative(instant: float | None, now: float) -> str:
    if instant is None:
        return "-"
    distance = format_duration(round(abs(instant - now))) if abs(instant - now) >= 1 else "<1s"
    return f"in {distance}" if instant > now else f"{distance} ago"
