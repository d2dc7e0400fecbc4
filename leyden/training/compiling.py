"""`--trainer.compile`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from torch import nn

from leyden.errors import LeydenError, require
from leyden.protocols import Compiles
from leyden.training.internals import operators


class Compile(pl.Callback):
    """Runs a module's parts through `torch.compile`, in training steps alone.

    Scoring stays eager: its shapes and hooks would each be compiled anew, for little use.
    """

    def __init__(self) -> None:
        self._compiled: dict[nn.Module, Callable[..., Any]] = {}

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        trained = [part for part in pl_module.children() if [*part.parameters()]]
        parts = pl_module.compiled_parts() if isinstance(pl_module, Compiles) else trained
        require(parts, "This model has no part that --trainer.compile speeds up; leave it out.")
        self._compiled = {part: torch.compile(part.forward) for part in parts}

    def on_train_batch_start(self, *args: Any) -> None:
        for part, forward in self._compiled.items():
            vars(part)["forward"] = forward

    def on_train_batch_end(self, *args: Any) -> None:
        for part in self._compiled:
            vars(part).pop("forward", None)

    def on_exception(self, *args: Any) -> None:
        self.on_train_batch_end()


@contextmanager
def explaining_failure() -> Iterator[None]:
    """Turn a compiler that is missing or broken into one message."""
    try:
        yield
    except operators.compiler_error() as error:
        reason = str(error).strip().partition("\n\n")[0]
        raise LeydenError(
            f"--trainer.compile failed. It needs a C++ compiler, and Triton on a GPU. {reason}"
        ) from error
