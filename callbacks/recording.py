"""Logging a callback's numbers at the current step."""

from collections.abc import Mapping

import pytorch_lightning as pl
import torch

from leyden.training.internals.logging import log_now


def record(trainer: pl.Trainer, metrics: Mapping[str, float]) -> None:
    """Log now, and let monitors see the values.

    `self.log` would hold them back while gradients accumulate, and repeat them afterwards.
    """
    trainer.callback_metrics.update({name: torch.tensor(x) for name, x in metrics.items()})
    log_now(trainer, metrics)
