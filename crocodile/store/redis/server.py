"""Reaching the server that holds a project: finding it, vetting it, trying again, and explaining what went wrong."""

import os
import re
import time
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from hiredis import ProtocolError, ReplyError
from msgspec import msgpack
from redis import exceptions

from crocodile.errors import StoreError, StoreUnavailable
from crocodile.store.protocol import check_format
from crocodile.store.redis import scripts
from crocodile.store.redis.address import Address, Node
from crocodile.store.redis.clock import Clock
from crocodile.store.redis.scripts import Script
from crocodile.store.redis.wire import Wire

FORMAT = 2
FAILURES = (OSError, UnicodeError, ReplyError, ProtocolError, exceptions.RedisError)

_LONGEST_SILENCE = 10.0
_BRIEF = 2.0
"""A caller with no more patience than this has other work, and tries again by itself. It is also all the patience
there is for an address that has never answered, and may just be wrong."""
_PASSING = ("LOADING", "BUSY", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "ASK", "MOVED", "NOREPLICAS")
_encode = msgpack.Encoder().encode


class Full(StoreUnavailable):
    """Waiting for it would only hide it."""


class _Line:
    """A connection that one thread has at a time. Its name and serials outlast a reconnection."""

    def __init__(self) -> None:
        self.name, self.serials, self.pid = os.urandom(8).hex(), count(1), os.getpid()
        self.wire: Wire | None = None

    def hang_up(self) -> None:
        if self.wire:
            self.wire.close()
        self.wire = None


class Server:
    def __init__(self, address: Address, prefix: str, patience: float) -> None:
        self.base = f"{{{prefix}}}:"
        self.database = f"{address.login['db']} "
        self.voice = f"{self.database}{os.urandom(6).hex()} "
        """What its rings start with. Channels know no databases."""
        self.location = address.location
        self.clock = Clock(self._measure_clock)
        self._address, self._patience = address, patience
        self._idle: list[_Line] = []
        self._has_answered = False
        self._moved_to: Node | None = None

    def run(self, script: Script, *request: object, attachments: Sequence[bytes] = ()) -> Any:
        """Attachments are for bytes, which the server's MessagePack cannot read."""
        return self._persist(self._evaluate, (script, _encode(request), attachments), self._patience)

    def ask(self, command: str, key: str, *arguments: object) -> Any:
        """For a command that only reads."""
        return self._persist(lambda wire, *_: wire.ask(command, self.base + key, *arguments), (), self._patience)

    def subscribe(self) -> Wire:
        """A connection that is the caller's own."""

        def take_over(wire: Wire, line: _Line, _: int) -> Wire:
            wire.ask("SUBSCRIBE", self.base + "rings")
            line.wire = None
            return wire

        wire: Wire = self._persist(take_over, (), self._patience)
        return wire

    def close(self) -> None:
        while self._idle:
            self._take_line().hang_up()

    def _take_line(self) -> _Line:
        try:
            while (line := self._idle.pop()).pid != os.getpid():
                line.hang_up()
        except IndexError:
            return _Line()
        return line

    def _persist(self, action: Callable[..., Any], arguments: tuple[Any, ...], patience: float) -> Any:
        line, began, tries = self._take_line(), time.monotonic(), 0
        serial = next(line.serials)
        try:
            while True:
                try:
                    line.wire = line.wire or self._connect()
                    return action(line.wire, line, serial, *arguments)
                except FAILURES as failure:
                    line.hang_up()
                    self._follow(failure)
                    error, tries = self.explain(failure), tries + 1
                    allowed = max(patience, _BRIEF) if self._has_answered else _BRIEF
                    is_over = time.monotonic() - began >= allowed or (tries > 2 and patience <= _BRIEF)
                    if is_over or type(error) is not StoreUnavailable:
                        raise error from None
                    # The first retries are at once: a connection was found closed, or a cluster pointed elsewhere.
                    time.sleep(min(0.02 * (tries - 2), 0.25) if tries > 2 else 0)
        except BaseException:
            line.hang_up()  # An interrupt may have left a reply unread.
            raise
        finally:
            self._idle.append(line)

    def _evaluate(
        self, wire: Wire, line: _Line, serial: int, script: Script, request: bytes, attachments: Sequence[bytes] = ()
    ) -> Any:
        arguments = (b"1", self.base, request, self.voice, line.name, serial, *attachments)
        try:
            return wire.ask(b"EVALSHA", script.digest, *arguments)
        except ReplyError as refusal:
            if not str(refusal).startswith("NOSCRIPT"):
                raise
        return wire.ask(b"EVAL", script.source, *arguments)

    def _connect(self) -> Wire:
        address = self._address
        *others, last = [self._moved_to] if self._moved_to else address.nodes
        for node in others:
            try:
                return self._connect_through(node)
            except FAILURES as failure:
                if str(failure).startswith("MOVED"):
                    raise
                address.nodes[:] = [*(each for each in address.nodes if each != node), node]
        return self._connect_through(last)

    def _connect_through(self, node: Node) -> Wire:
        address, timeout = self._address, min(self._patience, _LONGEST_SILENCE)
        if address.service:
            sentinel = Wire(node, address.tls, address.sentinel_login, min(timeout, _BRIEF))
            try:
                master = sentinel.ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", address.service)
            finally:
                sentinel.close()
            if not master:
                raise ReplyError(f"its sentinel knows no service named {address.service!r}")
            node = {"host": master[0].decode(), "port": int(master[1])}
        wire = Wire(node, address.tls, address.login, timeout)
        try:
            self._check_settings(wire)
            self._greet(wire)
        except BaseException:
            wire.close()
            raise
        return wire

    def _check_settings(self, wire: Wire) -> None:
        try:
            info = dict(re.findall(r"(\w+):(\S*)", wire.ask("INFO").decode()))
        except ReplyError as refusal:
            if not str(refusal).startswith(("NOPERM", "ERR unknown command")):
                raise
            info = {}
        self._has_answered = True
        if int((version := info.get("redis_version", "7")).partition(".")[0]) < 7:
            raise StoreError(f"{self.location} is Redis {version}. Crocodile needs Redis 7 or Valkey.")
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            raise StoreError(
                f"Redis at {self.location} is set to evict keys (maxmemory-policy {policy}), which would lose "
                "runs. Set `maxmemory-policy noeviction`, or use a server that is not a cache."
            )

    def _greet(self, wire: Wire, *_: object) -> None:
        asked_at = self.clock.steady()
        stored, server_time = self._evaluate(wire, _Line(), 0, scripts.GREET, _encode([FORMAT]))
        self.observe_time(asked_at, server_time)
        check_format(self.location, int(stored), FORMAT)

    def observe_time(self, asked_at: float, reply: list[bytes]) -> None:
        self.clock.observe(asked_at, int(reply[0]) + int(reply[1]) / 1e6)

    def _measure_clock(self, waits: bool) -> None:
        self._persist(self._greet, (), self._patience if waits else 0)

    def _follow(self, failure: Exception) -> None:
        """A cluster names the node that has the project. After any other failure, the given ones are asked again."""
        moved = re.fullmatch(r"MOVED \d+ (.*):(\d+)", str(failure))
        node = self._moved_to or self._address.nodes[0]
        self._moved_to = {"host": moved[1] or node.get("host"), "port": int(moved[2])} if moved else None

    def explain(self, failure: Exception) -> StoreError:
        # Redis quotes the arguments of a command that it does not know, and that may be AUTH.
        text = str(failure).partition(", with args")[0].rstrip(". ") or type(failure).__name__
        subject, code = f"Redis at {self.location}", text.partition(" ")[0]
        if code == "OOM":
            return Full(f"{subject} is full. Raise its `maxmemory`, or lower `keep` or `keep_runs`.")
        if code == "MISCONF":
            return Full(f"{subject} cannot write to its disk, and refuses changes. See its log.")
        if isinstance(failure, exceptions.AuthenticationError) or code in ("NOAUTH", "WRONGPASS"):
            return StoreError(f"{subject} refused the login. Check the URL: redis://USER:PASSWORD@HOST.")
        if code == "NOPERM" or isinstance(failure, exceptions.NoPermissionError):
            return StoreError(f"{subject} refused: {text}. The user needs ~{self.base}* &{self.base}* +@all -@admin.")
        if "CERTIFICATE_VERIFY_FAILED" in text:
            return StoreError(f"{subject} is not trusted: {text}. Name its authority with ?ssl_ca_certs=FILE.")
        if isinstance(failure, OSError | exceptions.ConnectionError | exceptions.TimeoutError):
            hint = "" if self._has_answered else " Check that it is running, and that `store` is its address."
            return StoreUnavailable(f"{subject} cannot be reached: {text}.{hint}")
        if code in _PASSING:
            return StoreUnavailable(f"{subject} cannot be used just now: {text}.")
        return StoreError(f"{subject} cannot be used: {text}.")
