"""Timing a piece of work that both sides repeat."""

import time
from collections.abc import Callable
from typing import TypeVar

Output = TypeVar("Output")


def passes_a_second(work: Callable[[], Output], seconds: float = 10) -> tuple[float, Output]:
    """Do the work once to warm up, then for at least some seconds. Return its output too."""
    output = work()
    began, passes = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < seconds or not passes:
        output, passes = work(), passes + 1
    return passes / elapsed, output
