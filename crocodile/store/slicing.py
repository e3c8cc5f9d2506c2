"""Cutting work into parts, so that none holds a store for long."""

from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")
AT_ONCE = 250


def slices(items: list[T], size: int = AT_ONCE) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
