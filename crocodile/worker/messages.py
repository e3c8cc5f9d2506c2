"""What a supervisor and a worker say to each other: lists of messages, in frames with a length in front."""

from typing import Any, Generic, TypeVar

from msgspec import Struct, msgpack

from crocodile.model.definition import Blueprint, Definition
from crocodile.model.outcomes import Outcome
from crocodile.model.records import Claim


class _Message(Struct, array_like=True, tag=True):
    pass


class Describe(_Message):
    files: list[str]


class Work(_Message):
    definitions: list[Definition]
    """Those that this worker has not been sent yet."""
    claims: list[Claim]
    threads: int
    claimed_at: float
    """By the store's clock."""
    claimed_at_steady: float
    """The same instant by the monotonic clock."""
    skew: float
    """The store's clock minus this machine's."""
    daemon: bool


class Call(_Message):
    """Calls "module:function" in a thread of its own."""

    id: int
    target: str
    args: list[Any]
    needs_setup: bool


class Stop(_Message):
    """Goes over the control socket, which is read even while a run holds the main thread."""

    run_id: int
    starts: int


class SetUp(_Message):
    """The project's `setup` is done, and describing begins."""


class Described(_Message):
    blueprint: Blueprint


class Loaded(_Message):
    """The import is over, so timeouts of this file's runs start now."""

    file: str


class Printed(_Message):
    run_id: int
    data: bytes


class Progressed(_Message):
    run_id: int
    done: float
    total: float


class Noted(_Message):
    run_id: int
    text: str


class Reply(_Message):
    id: int
    value: Any
    error: str | None


Order = Describe | Work | Call | Stop
Report = Outcome | SetUp | Described | Loaded | Printed | Progressed | Noted | Reply

M = TypeVar("M")
_encode = msgpack.Encoder().encode


def frame(messages: list[Any]) -> bytes:
    body = _encode(messages)
    return len(body).to_bytes(4) + body


class Unframer(Generic[M]):
    def __init__(self, decoder: msgpack.Decoder[list[M]]) -> None:
        self._decode = decoder.decode
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[M]:
        buffer, messages = self._buffer, []
        buffer += data
        while len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
            messages += self._decode(buffer[4:end])
            del buffer[:end]
        return messages


ORDERS = msgpack.Decoder(list[Order])
REPORTS = msgpack.Decoder(list[Report])
READ_SIZE = 64 * 1024
