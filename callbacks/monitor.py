"""Following one logged metric."""

import math
from typing import Any, Literal

import pytorch_lightning as pl

from leyden.errors import UserError, suggestion
from leyden.io.metric_names import lower_is_better
from leyden.training import clock

Mode = Literal["auto", "max", "min"]


class MonitoringCallback(pl.Callback):
    """Knows whether a metric has improved, and refuses early on one that is never logged."""

    option = ""

    def __init__(self, monitor: str | None, mode: Mode) -> None:
        self.monitor, self.mode = monitor, mode
        self._seen = self._later_wins_ties = False

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._later_wins_ties = getattr(pl_module, "later_wins_ties", False)

    def score(self, trainer: pl.Trainer) -> float:
        """Return the metric's latest value, the same on every rank."""
        value = trainer.callback_metrics.get(str(self.monitor))
        return trainer.strategy.broadcast(math.nan if value is None else float(value))

    def improves(self, score: float, best: float | None, margin: float = 0.0) -> bool:
        if best is None or math.isnan(score):
            return not math.isnan(score)
        if score == best:
            return self._later_wins_ties
        minimise = lower_is_better(str(self.monitor)) if self.mode == "auto" else self.mode == "min"
        return score < best - margin if minimise else score > best + margin

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # The sanity check gets here before training starts.
        if not self._from_training():
            self._require_logged(trainer)

    def on_train_batch_end(self, trainer: pl.Trainer, *args: Any) -> None:
        # Training metrics are known once logged: soon in a stream, after an epoch otherwise.
        if trainer.num_training_batches == math.inf:
            due = clock.is_log_step(trainer) and clock.completes_update(trainer)
        else:
            due = trainer.current_epoch >= 1
        if self._from_training() and (due or clock.is_last_step(trainer)) and not self._seen:
            self._require_logged(trainer)
            self._seen = True

    def _from_training(self) -> bool:
        return str(self.monitor).startswith("train")

    def _require_logged(self, trainer: pl.Trainer) -> None:
        logged = sorted(trainer.callback_metrics)
        if self.monitor is not None and self.monitor not in logged:
            # The parts of a mean that is not logged are no stand-in for it.
            in_parts = any(name.startswith(f"{self.monitor}/") for name in logged)
            nearest = "" if in_parts else suggestion(self.monitor, logged, cutoff=0.3)
            raise UserError(
                f"{self.option}.monitor: {self.monitor} is never logged.{nearest} "
                f"Logged: {', '.join(logged)}."
            )
