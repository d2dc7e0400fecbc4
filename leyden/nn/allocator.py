"""Keeping freed memory for the next tensor."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """glibc returns big tensors to the system and faults them in again: a third of a CPU step.

    This cannot be undone. Any `MALLOC_` variable shows that the user has made their own choice.
    """
    if platform.libc_ver()[0] == "glibc" and not any(k.startswith("MALLOC_") for k in os.environ):
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 27)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 29)
        libc.mallopt(_M_TOP_PAD, 1 << 26)  # or other threads' heaps would still be given back
