"""From a crontab's entry to the settings of a job, with a note for whatever will not be quite the same."""

import os
import pwd
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from crocodile.crontab import shell
from crocodile.crontab.job import CRON_PATH
from crocodile.crontab.reading import Entry, split_input
from crocodile.errors import CrocodileError
from crocodile.model.cron import parse_cron
from crocodile.model.settings import whole_number
from crocodile.model.times import parse_zone

_USER_AND_COMMAND = re.compile(r"([A-Za-z_][\w.-]*\$?)\s+(.+)")
_SECRET = re.compile(r"pass(?!enger)|secret|token|_key|_pwd|://[^/\s]*:[^/\s]*@", re.IGNORECASE)
_STARTS_NO_COMMAND = "-<>|&;#"
_BUILT_INS = {"cd", "source", "export", "command", "exec", "eval", "set", "umask", "ulimit", "if", "for", "while"}


class Draft(Struct, frozen=True):
    """A job that has no name yet."""

    entry: Entry
    settings: dict[str, Any]
    notes: list[str]

    @property
    def holds_secrets(self) -> bool:
        return any(_SECRET.search(f"{name}={value}") for name, value in self.entry.variables.items())


def has_user_column(entries: Sequence[Entry]) -> bool:
    """Goes by the word after each schedule. `backup` and `mail` are users and programs both, so they decide nothing."""
    users, commands = list[int](), list[int]()
    for entry in entries:
        match = _USER_AND_COMMAND.fullmatch(entry.rest)
        is_user, is_program = False, True
        if match and match[2][0] not in _STARTS_NO_COMMAND:
            is_user, is_program = _is_user(match[1]), _is_program(match[1], entry)
        if is_user != is_program:
            (users if is_user else commands).append(entry.number)
    if users and commands:
        raise CrocodileError(
            f"Line {users[0]} seems to name a user, as a system crontab does, and line {commands[0]} does not. "
            "Say which it is, with --system or --no-system."
        )
    return bool(users)


def _is_user(name: str) -> bool:
    try:
        return bool(pwd.getpwnam(name))
    except (KeyError, ValueError):
        return False


def _is_program(name: str, entry: Entry) -> bool:
    return name in _BUILT_INS or bool(shutil.which(name, path=entry.variables.get("PATH", CRON_PATH)))


def translate(entry: Entry, system: bool) -> Draft:
    """Raises ValueError with the reason why the entry cannot be a job."""
    if entry.schedule.lower() == "@reboot":
        raise ValueError("Crocodile has no run at boot. Leave it in cron, or make it a systemd service")
    parse_cron(entry.schedule)
    user, text = None, entry.rest
    if system:
        if not (match := _USER_AND_COMMAND.fullmatch(text)):
            raise ValueError("a system crontab needs a user and a command after the schedule")
        user, text = match.groups()
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("it is not UTF-8 text. Save the crontab as UTF-8")
    # cronie's and BSD's -n asks for mail only on failure, which is what alerts do anyway.
    command, stdin = split_input(re.sub(r"^(-[nqs]+\s+)+", "", text))
    if not shell.pieces(command):
        raise ValueError("it has no command")
    command, wrappers = shell.unwrap(command)
    zone = _read_variable(entry, "CRON_TZ", parse_zone)
    delay = _read_variable(entry, "RANDOM_DELAY", whole_number(0, 1440))
    settings = {
        "cron": entry.schedule,
        "timezone": zone,
        "jitter": f"{delay}m" if delay else None,
        "user": user,
        "command": command,
        "stdin": stdin,
        **wrappers,
        "notify": _mail_address(entry.variables),
        "environment": entry.variables,
    }
    settings = {hook: value for hook, value in settings.items() if value}
    return Draft(entry, settings, list(_notes(entry, settings)))


def _read_variable(entry: Entry, name: str, reader: Callable[[str], Any]) -> Any:
    try:
        return reader(entry.variables[name]) if entry.variables.get(name) else None
    except ValueError as problem:
        raise ValueError(f"{name}={entry.variables[name]}: {problem}") from None


def _mail_address(variables: dict[str, str]) -> str | None:
    """Through this machine's mail server, as cron's mail went."""

    def addresses(name: str) -> str:
        found = re.findall(r"[^\s,;]+", variables.get(name, "").partition(" #")[0])
        return quote(",".join(each if "@" in each else f"{each}@localhost" for each in found), "@,", errors="replace")

    recipients = addresses("MAILTO")
    return (
        f"mailto://localhost?from={addresses('MAILFROM') or 'root@localhost'}&to={recipients}" if recipients else None
    )


def _notes(entry: Entry, settings: dict[str, Any]) -> Iterator[str]:
    user, command = settings.get("user"), settings["command"]
    if "notify" in settings:
        yield (
            "MAILTO became `notify`, which mails failures rather than all output. It needs a mail server on "
            "localhost:25, and pip install 'crocodile-jobs[notify]'."
        )
    if user and not _is_user(user):
        yield f"There is no user {user} on this machine, so runs will fail until there is."
    elif user and os.geteuid() not in (0, pwd.getpwnam(user).pw_uid):
        yield f"To run commands as {user}, Crocodile must be started as root or as {user}."
    if (first := _USER_AND_COMMAND.fullmatch(command)) and not _is_program(first[1], entry):
        may_be_user = not user and first[2][0] not in _STARTS_NO_COMMAND
        hint = " If it is a user, delete the file and import again with --system." if may_be_user else ""
        yield f"There is no program {first[1]} on the crontab's PATH.{hint}"
    if "stdin" in settings and re.search(r"\+\S*$|['\"][^'\"]*\+[^'\"]*$", command):
        yield "A bare % ends the command, under cron too, and the rest is its input. Was \\% meant?"
    if "\\\\" in entry.rest:
        yield "\\\\ became \\, as under Debian's cron. Other crons keep both."
    if shell.runs_in_background(command):
        yield "What a run leaves in the background (&) is ended with its worker. Remove the &, or make it a service."
    if "TZ" in entry.variables and "timezone" not in settings:
        yield "TZ is passed to the command and, as under cron, does not move the schedule. `timezone` would."
    for name in ("PATH", "HOME", "SHELL"):
        if re.search(r"[$~]", entry.variables.get(name, "")):
            yield f"$ and ~ in {name} are not expanded, under cron either."
