"""Asking a module what its validation showed, and passing that on."""

import logging
from collections.abc import Callable

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.seed import isolate_rng

from leyden import exhibits
from leyden.errors import Interrupted
from leyden.exhibits import Exhibit
from leyden.protocols import Exhibits, StepEnd

log = logging.getLogger(__name__)
Receiver = Callable[[int, list[Exhibit]], None]


def pass_on(trainer: pl.Trainer, module: pl.LightningModule, receive: Receiver) -> None:
    """Give rank 0's step and exhibits to `receive`. Neither may disturb or end the training."""
    if not trainer.is_global_zero:
        return
    try:
        with isolate_rng(include_cuda=False), torch.no_grad():
            if isinstance(module, Exhibits):
                receive(trainer.global_step, module.exhibits())
            elif samples := getattr(module, "sample_outputs", None):
                receive(trainer.global_step, exhibits.of_samples(samples()))
    except Interrupted:
        raise
    except Exception as error:
        log.warning("The exhibits of step %d are left out: %r", trainer.global_step, error)


class ShowExhibits(pl.Callback):
    """Passes on the exhibits of every validation."""

    def __init__(self, receive: Receiver) -> None:
        self._receive = receive

    def on_step_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, end: StepEnd) -> None:
        if end.validated:
            pass_on(trainer, pl_module, self._receive)
