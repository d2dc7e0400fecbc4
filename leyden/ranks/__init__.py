"""Exchanging plain values between the processes of a job. Every rank must make the same calls."""

from collections.abc import Iterable
from typing import Any, TypeVar

import torch.distributed as dist

from leyden.ranks.launchers import is_first_process

__all__ = ["broadcast", "gather", "gather_in_order", "in_process_group", "is_first_process"]

T = TypeVar("T")


def in_process_group() -> bool:
    """Whether this process has joined a distributed job."""
    return dist.is_available() and dist.is_initialized()


def gather(value: T) -> list[T]:
    """Return every rank's value, in rank order."""
    if not in_process_group():
        return [value]
    values: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def broadcast(value: T) -> T:
    """Return rank 0's value."""
    values = [value]
    if in_process_group():
        dist.broadcast_object_list(values, src=0)
    return values[0]


def gather_in_order(numbered: Iterable[tuple[int, T]]) -> list[T]:
    """Join every rank's `(index, item)` pairs, and return the items by index."""
    pairs = [pair for share in gather(list(numbered)) for pair in share]
    return [item for _, item in sorted(pairs, key=lambda pair: pair[0])]
