"""Settings of the whole process: those that a command makes, and putting them back."""

import logging
import os
import random
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from leyden import ranks, stop_signals
from leyden.cli import log_lines
from leyden.io.terminal import printable

# Advice from Lightning that is wrong here, or that users can do nothing about.
_IGNORED_WARNINGS = (
    ".*does not have many workers.*",
    ".*is smaller than the logging interval.*",
    ".*FSDP2-wrapped module .* returned a view tensor.*",
    ".*find_unused_parameters=True was specified.*",
    ".*LeafSpec.*",
    ".*RNN module weights are not part of single contiguous chunk.*",
    r".*module\(s\) in eval mode at the start of training.*",
    ".*Using `DistributedSampler` with the dataloaders.*",
    ".*You defined a `validation_step` but have no `val_dataloader`.*",
    ".*callbacks used to create the checkpoint need to be provided.*",
)
_LIGHTNING_LOGGERS = ("pytorch_lightning", "lightning_fabric")


@contextmanager
def prepared() -> Iterator[None]:
    """Set up logging, warnings and signals for one command."""
    os.environ.setdefault("JSONARGPARSE_DEPRECATION_WARNINGS", "off")  # about LightningCLI's calls
    level = logging.INFO if ranks.is_first_process() else logging.ERROR
    for name in _LIGHTNING_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)
    # A fit installs its own handler later, and Python's already unwinds on Ctrl-C.
    numbers = [number for number in stop_signals.to_catch() if number != signal.SIGINT]
    formatted = warnings.formatwarning  # a library's warning may quote a name too
    warnings.formatwarning = lambda *args, **kwargs: printable(formatted(*args, **kwargs))
    try:
        with (
            log_lines.shown(level),
            stop_signals.handled(numbers, stop_signals.unwind),
            warnings.catch_warnings(),
        ):
            for message in _IGNORED_WARNINGS:
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        warnings.formatwarning = formatted


@contextmanager
def restored() -> Iterator[None]:
    """Put back, after the block, whatever Leyden and Lightning change in the caller's process."""
    with ExitStack() as stack:
        after = stack.callback
        after(_set_environment, dict(os.environ))
        after(sys.path.__setitem__, slice(None), list(sys.path))
        for log in map(logging.getLogger, ("leyden", *_LIGHTNING_LOGGERS)):
            after(log.setLevel, log.level)
        log = logging.getLogger("leyden")
        after(setattr, log, "propagate", log.propagate)
        log.propagate = False  # or the caller's own handlers would print each line again
        if threading.current_thread() is threading.main_thread():
            for number in stop_signals.ALL:
                if (handler := signal.getsignal(number)) is not None:
                    after(signal.signal, number, handler)
        after(random.setstate, random.getstate())
        after(np.random.set_state, np.random.get_state())
        after(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            after(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            after(torch.cuda.set_device, torch.cuda.current_device())
        after(
            torch.use_deterministic_algorithms,
            torch.are_deterministic_algorithms_enabled(),
            warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        after(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        after(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(torch.enable_grad())
        yield


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
