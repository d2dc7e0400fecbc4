"""Sharing a CPU's threads among batches, and not within each operator."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Batch = TypeVar("Batch")
Output = TypeVar("Output")
# Each holds a batch in memory, and needs the interpreter for part of its time.
_MOST = 4


def each_alone(
    work: Callable[[Batch], Output], batches: Sequence[Batch], device: torch.device
) -> list[Output]:
    """Return `work`'s output for each batch, in inference mode.

    A search's operators are too small to divide well, so on a CPU each of torch's threads takes
    whole batches. The last batches, which tend to be the slowest, start first.
    """
    threads = torch.get_num_threads()
    workers = min(threads, len(batches), _MOST) if device.type == "cpu" else 1
    # Autocast, like the gradient mode, is each thread's own.
    precision = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def alone(batch: Batch) -> Output:
        with torch.inference_mode(), torch.autocast("cpu", *precision):
            return work(batch)

    if workers <= 1:
        return list(map(alone, batches))
    pool = ThreadPoolExecutor(workers, initializer=_take, initargs=(threads // workers,))
    try:
        return list(pool.map(alone, reversed(batches)))[::-1]
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # which is also what any later thread starts with


def _take(threads: int) -> None:
    torch.get_num_threads()  # a thread's first use would otherwise undo the next line
    torch.set_num_threads(threads)
