"""What can be told from a command's text: its words and its wrappers. Nothing here runs it."""

import re
from collections.abc import Iterator
from typing import Any

from crocodile.model.settings import positive_duration

_PIECE = re.compile(r"""(?:[^\s;&|<>()'"\\`]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|`[^`]*`)+|&>>?|[<>]+&?|&&|\|\||\S""")
_JOINERS = {";", "&", "|", "&&", "||"}
_FLOCK = re.compile(r"(?:/\S*/)?flock((?:\s+(?:-[xeno]+|--(?:nb|nonblock|exclusive|close)))*)\s+[^\s-]\S*\s+")
_TIMEOUT = re.compile(r"(?:/\S*/)?timeout\s+([0-9.]+[smhd]?)\s+(?=[^\s-])")


def pieces(command: str) -> list[str]:
    """Words, with their quotes, and operators, up to a comment."""
    found = _PIECE.findall(command)
    return found[: next((index for index, piece in enumerate(found) if piece.startswith("#")), len(found))]


def runs_in_background(command: str) -> bool:
    found = pieces(command)
    return "&" in found and "wait" not in found


def unwrap(command: str) -> tuple[str, dict[str, Any]]:
    """Turns a wrapper around the whole command into settings.

    `flock` also stays in the command, since another program may take the same lock.
    """
    settings: dict[str, Any] = {}
    if _JOINERS.intersection(pieces(command)):
        return command, settings
    lock = _FLOCK.match(command)
    if lock:
        settings = {"concurrency": 1} if "n" in lock[1] else {"concurrency": 1, "overlap": "wait"}
    start = lock.end() if lock else 0
    # Time spent waiting for a lock must not count.
    if "overlap" not in settings and (limit := _TIMEOUT.match(command, start)):
        try:
            positive_duration(limit[1])
        except ValueError:
            return command, settings
        settings["timeout"] = limit[1] if limit[1][-1].isalpha() else f"{limit[1]}s"
        command = command[:start] + command[limit.end() :]
    return command, settings


def simple_commands(command: str) -> Iterator[list[str]]:
    words: list[str] = []
    redirected = False
    for piece in (*pieces(command), ";"):
        if piece in _JOINERS:
            yield words
            words = []
        elif not redirected and piece[0] not in "<>&(){}":
            words.append(piece.strip("'\""))
        redirected = piece[0] in "<>" or piece.startswith("&>")
