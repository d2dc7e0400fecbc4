"""Exchanging plain values between the processes of a job. Every rank must make the same calls."""

import os
from collections.abc import Iterable
from typing import Any, TypeVar

import torch.distributed as dist

T = TypeVar("T")


def in_process_group() -> bool:
    """Whether this process has joined a distributed job."""
    return dist.is_available() and dist.is_initialized()


def is_first_process() -> bool:
    """Whether this is rank 0. Unlike the trainer, it knows before the ranks have met."""
    if "RANK" in os.environ:  # torchrun
        return os.environ["RANK"] == "0"
    if "LOCAL_RANK" not in os.environ and "SLURM_PROCID" in os.environ:
        return os.environ["SLURM_PROCID"] == "0"
    return os.environ.get("LOCAL_RANK", "0") == os.environ.get("NODE_RANK", "0") == "0"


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
