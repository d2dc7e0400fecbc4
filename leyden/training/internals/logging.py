"""Lightning's route from `self.log` to the loggers."""

from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.trainer.connectors.logger_connector import _LoggerConnector
from pytorch_lightning.trainer.states import TrainerFn

from leyden.training import clock
from leyden.training.internals import evaluation
from leyden.training.internals.results import PooledResults


class BatchLogging(_LoggerConnector):
    """Logs against the count of batches trained on, so that a step has one number everywhere."""

    _scored = 0  # this rank's batches of the current evaluation set

    @property
    def should_update_logs(self) -> bool:
        if self.trainer.training:
            return clock.is_log_step(self.trainer)
        return super().should_update_logs

    def log_metrics(self, metrics: Any, step: int | None = None) -> None:
        if metrics and "step" not in metrics and self.trainer.state.fn == TrainerFn.FITTING:
            per_epoch = getattr(self.trainer, "steps_per_epoch", None)
            step = self.trainer.global_step
            epoch = round(step / per_epoch, 4) if per_epoch else self.trainer.current_epoch
            metrics = {"epoch": epoch, **metrics}
        super().log_metrics(metrics, step)

    def on_batch_start(self, batch: Any, dataloader_idx: int | None = None) -> None:
        super().on_batch_start(batch, dataloader_idx)
        if isinstance(results := self.trainer._results, PooledResults):
            results.place = evaluation.place_in_set(self.trainer, dataloader_idx or 0, self._scored)
            self._scored += 1

    def epoch_end_reached(self) -> None:
        """Lightning calls this at the end of each evaluation set too."""
        super().epoch_end_reached()
        if isinstance(results := self.trainer._results, PooledResults):
            results.pool(self.trainer.strategy.root_device)
            self._scored = 0


def log_now(trainer: pl.Trainer, metrics: Mapping[str, float]) -> None:
    """Send a row to the loggers, at the current step."""
    trainer._logger_connector.log_metrics(dict(metrics))  # type: ignore[arg-type]
