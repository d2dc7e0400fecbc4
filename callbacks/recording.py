"""Logging a callback's numbers at the current step."""

from collections.abc import Mapping

import pytorch_lightning as pl
import torch


def record(trainer: pl.Trainer, metrics: Mapping[str, float]) -> None:
    """Log now, and let monitors see the values.

    `self.log` would hold them back while gradients accumulate, and repeat them afterwards.
    """
    trainer.callback_metrics.update({name: torch.tensor(x) for name, x in metrics.items()})
    trainer._logger_connector.log_metrics(dict(metrics))  # type: ignore[arg-type]
