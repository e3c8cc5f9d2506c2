"""The Lua scripts: each is a few of the files in `lua/`, and a call of one function in them."""

import os
from functools import cached_property
from hashlib import sha1
from typing import Literal

_FLAGS = {"reads": " flags=no-writes", "grows": "", "maintains": " flags=allow-oom"}
_LEDGER = "jobs runs totals ledger"


class Script:
    def __init__(
        self,
        function: str,
        files: str,
        access: Literal["reads", "grows", "maintains"],
        once: bool = False,
        settles: bool = False,
    ) -> None:
        """A full server refuses a script that `grows` before it starts, and runs the others to their end.

        With `once`, a repeated call has no effect, and the reply is MessagePack. With `settles`, the inbox is filed
        first.
        """
        self._call = ("settle() " if settles else "") + (f"return once({function}, " if once else f"return {function}(")
        self._files, self._access = ["keys", *files.split()], access

    @cached_property
    def source(self) -> bytes:
        parts = [f"#!lua{_FLAGS[self._access]}"]
        for name in self._files:
            with open(os.path.join(os.path.dirname(__file__), "lua", f"{name}.lua"), encoding="utf-8") as file:
                parts.append(file.read())
        parts.append("local request = cmsgpack.unpack(ARGV[1])")
        parts.append(f"{self._call}unpack(request, 1, table.maxn(request)))")
        return "\n".join(parts).encode()

    @cached_property
    def digest(self) -> str:
        return sha1(self.source, usedforsecurity=False).hexdigest()


GREET = Script("greet", "greeting", "maintains")
RING = Script("ring", "", "maintains")

DROP_OFF = Script("drop_off", "inbox", "grows", once=True)
FILE_TOTALS = Script("file_totals", "totals filing", "maintains")
SETTLE = Script("settle", _LEDGER, "maintains")
ENQUEUE, ENQUEUE_TWINS = (
    Script(function, f"{_LEDGER} enqueue", "grows", once=True, settles=True)
    for function in ("enqueue", "enqueue_twins")
)
EXCHANGE = Script("exchange", f"{_LEDGER} events merge claiming finishing exchange", "maintains")
RECORD = Script("record_event", f"{_LEDGER} events", "grows", once=True, settles=True)
RESTORE = Script("restore", f"{_LEDGER} events control enqueue restoring", "grows", once=True, settles=True)

DEFINE, PAUSE, SWAP_MEMO, AMEND = (
    Script(function, f"{_LEDGER} events control", "maintains", once=True, settles=True)
    for function in ("define", "pause", "swap_memo", "amend")
)
JOIN, HEARTBEAT, ADOPT, LEAVE = (
    Script(function, f"{_LEDGER} owners", "maintains") for function in ("join", "heartbeat", "adopt", "leave")
)
PRUNE_RUNS, PRUNE_LEFTOVERS = (
    Script(function, f"{_LEDGER} merge filing pruning", "maintains") for function in ("prune_runs", "prune_leftovers")
)
READ_JOBS, GET, SEARCH = (
    Script(function, f"{_LEDGER} merge reading", "maintains", settles=True)
    for function in ("read_jobs", "get", "search")
)
OWNERS = Script("owners", f"{_LEDGER} owners", "reads")
HASHES = Script("hashes", "jobs runs merge reading", "reads")
