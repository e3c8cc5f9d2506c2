"""Telling `crocodile NAME ACTION` from `crocodile COMMAND`, with the shared options in any position."""

from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

from crocodile.cli.session import Session
from crocodile.errors import CrocodileError, did_you_mean

ACTIONS = {
    "start": ("serving", "Run now, then on schedule"),
    "schedule": ("serving", "As start, but wait for the first slot"),
    "stop": ("serving", "Let the current run finish, then stop"),
    "restart": ("serving", "Stop, then start again"),
    "status": ("status", "Whether it is running, and its last and next run"),
    "run": ("serving", "One run now, in the foreground"),
    "enqueue": ("queueing", "Add a run to the queue"),
    "next": ("status", "The coming slots"),
    "history": ("runs", "Its runs, newest first"),
    "logs": ("logs", "What its runs printed"),
    "pause": ("queueing", "Skip its slots and hold its queued runs"),
    "resume": ("queueing", "Undo pause"),
    "cancel": ("queueing", "End a running run, or remove a pending one"),
    "retry": ("queueing", "Give a failed run another attempt"),
}
COMMANDS = {
    "new": ("new", "Write a job file"),
    "check": ("check", "Load everything and list every problem"),
    "up": ("serving", "Run every job and pool under one supervisor"),
    "down": ("serving", "Stop what `up` started"),
    "tick": ("serving", "Run whatever is due, then exit"),
    "status": ("status", "All jobs at a glance"),
    "runs": ("runs", "Search runs; cancel or retry them in bulk"),
    "queues": ("queues", "Queues and their workers"),
    "report": ("report", "Run times, waits and error rates"),
    "web": ("web", "Serve the dashboard and its API"),
    "import-crontab": ("crontab", "Turn a crontab into job files"),
    "systemd": ("systemd", "Print a systemd unit for this project"),
    "store": ("store", "Copy a project's data between stores"),
}
"""Each with its module, which is imported only when it is used, and its line in the help."""
_WITH_VALUE_ATTACHED = ("-C", "-p", "--directory=", "--pids-dir=", "--log-format=")


class _LazyGroup(click.Group):
    table: dict[str, tuple[str, str]]
    prefix: str

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.table)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (name := cmd_name.lower()) not in self.table:
            return None
        module = import_module(f"crocodile.cli.{self.table[name][0]}")
        command: click.Command = getattr(module, self.prefix + name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = {"Actions (crocodile NAME ACTION)": ACTIONS} | (
            {"Commands": COMMANDS} if self.table is COMMANDS else {}
        )
        for title, table in sections.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in table.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        choices = {name: summary for name, (_, summary) in self.table.items()}
        if self.table is COMMANDS:
            choices |= dict.fromkeys(ctx.ensure_object(Session).job_names(), "job")
        named = [CompletionItem(name, help=summary) for name, summary in choices.items() if name.startswith(incomplete)]
        return named + click.Command.shell_complete(self, ctx, incomplete)


class _Job(_LazyGroup):
    table, prefix = ACTIONS, "job_"

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0].lower() not in ACTIONS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"There is no action {args[0]!r}.{did_you_mean(args[0], ACTIONS)}")
        return super().resolve_command(ctx, args)


class _Root(_LazyGroup):
    table, prefix = COMMANDS, "project_"

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        shared, rest, words = [], [], iter(args)
        for word in words:
            if word == "--":
                rest += [word, *words]
            elif word in ("-C", "--directory", "-p", "--pids-dir", "--log-format"):
                value = next(words, None)
                if value is None and not ctx.resilient_parsing:
                    ctx.fail(f"Option {word!r} requires an argument.")
                shared += [word, value or ""]
            elif word.startswith(("-C", "-p")) and rest and rest[-1].startswith("--"):
                rest.append(word)  # The value of that option.
            elif word in ("-d", "--daemonize") or word.startswith(_WITH_VALUE_ATTACHED):
                shared.append(word)
            else:
                rest.append(word)
        left = super().parse_args(ctx, shared + rest)
        ctx.obj = Session(**ctx.params)
        return left

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        session, first = ctx.ensure_object(Session), args[0]
        is_action = len(args) > 1 and args[1].lower() in ACTIONS
        if first.startswith("-") or (first.lower() in COMMANDS and not (is_action and session.has_file(first))):
            return super().resolve_command(ctx, args)
        if not is_action and not session.has_file(first) and not ctx.resilient_parsing:
            if first.lower() in ACTIONS:
                ctx.fail(f"The job's name comes first: crocodile {args[1] if args[1:] else 'NAME'} {first}")
            ctx.fail(f"There is no job or command {first!r}.{did_you_mean(first, [*session.job_names(), *COMMANDS])}")
        session.job = first
        return first, _Job(first, subcommand_metavar="ACTION [ARGS]...", help=f"Act on the job {first}."), args[1:]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrocodileError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from None


@click.group(
    cls=_Root, subcommand_metavar="NAME ACTION | COMMAND", context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option("-C", "--directory", metavar="DIR", help="The project's folder. [default: the nearest with jobs/]")
@click.option("-d", "--daemonize", is_flag=True, help="Run start, schedule, restart or up in the background.")
@click.option("-p", "--pids-dir", metavar="DIR", help="Where pidfiles go. [default: jobs/pids]")
@click.option(
    "--log-format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="Of a supervisor's log.",
)
@click.version_option(package_name="crocodile-jobs")
def crocodile(**_: object) -> None:
    """Runs the classes in jobs/ on schedule, or from a queue.

    \b
    crocodile new dummy        write jobs/dummy.py
    crocodile dummy start      run it now, then every 10 seconds
    crocodile -d dummy start   the same, as a daemon
    crocodile up               run every job

    Options work in any position. Add --help to any action or command for more.
    """
