"""Settings of the whole process, which a library must not touch but a program should."""

import ctypes
import logging
import os
import platform
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from leyden import ranks
from leyden.errors import Interrupted

# Advice from Lightning that is wrong here, or that users can do nothing about.
_NOISE = (
    ".*does not have many workers.*",
    ".*is smaller than the logging interval.*",
    ".*FSDP2-wrapped module .* returned a view tensor.*",
    ".*find_unused_parameters=True was specified.*",
    ".*LeafSpec.*",
    r".*module\(s\) in eval mode at the start of training.*",
    ".*Using `DistributedSampler` with the dataloaders.*",
    ".*You defined a `validation_step` but have no `val_dataloader`.*",
    ".*callbacks used to create the checkpoint need to be provided.*",
)
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up each time, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def prepared() -> Iterator[None]:
    """Set up logging, signals and the allocator for one command."""
    _keep_freed_memory()
    os.environ.setdefault("JSONARGPARSE_DEPRECATION_WARNINGS", "off")  # about LightningCLI's calls
    log, handler = logging.getLogger("leyden"), _StandardError()
    log.setLevel(logging.INFO if ranks.is_first_process() else logging.ERROR)
    log.addHandler(handler)
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # Unwinding on SIGTERM removes half-written files; a fit installs its own handler later.
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, _terminate) if on_main_thread else None
    try:
        with warnings.catch_warnings():
            for message in _NOISE:
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        log.removeHandler(handler)
        if previous is not None:
            signal.signal(signal.SIGTERM, previous)


def _terminate(number: int, frame: Any) -> None:
    raise Interrupted("Stopped by SIGTERM.", number)


def _keep_freed_memory() -> None:
    """glibc returns big tensors to the system and faults them in again: a third of a CPU step."""
    if platform.libc_ver()[0] == "glibc" and not any(k.startswith("MALLOC_") for k in os.environ):
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 27)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 29)
        libc.mallopt(_M_TOP_PAD, 1 << 26)  # or other threads' heaps would still be given back
