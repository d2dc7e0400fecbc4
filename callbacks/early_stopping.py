"""Stopping when a metric no longer improves."""

import logging
from typing import Any

import pytorch_lightning as pl

from leyden.callbacks.monitor import Mode, MonitoringCallback
from leyden.errors import require
from leyden.protocols import StepEnd
from leyden.training import clock

log = logging.getLogger(__name__)


class EarlyStop(MonitoringCallback):
    """Stops a run that has stopped improving. Lightning's own trains on when it is resumed.

    Args:
        patience: Stop after this many validations in a row without improvement; null never stops.
        monitor: The metric; on the command line, by default the one that picks best.ckpt.
        mode: Whether higher or lower is better. auto minimises losses, perplexities and errors.
        min_delta: A smaller gain is no improvement.
    """

    option = "--early_stopping"

    def __init__(
        self,
        patience: int | None = None,
        monitor: str | None = None,
        mode: Mode = "auto",
        min_delta: float = 0.0,
    ) -> None:
        super().__init__(monitor, mode)
        require(patience is None or patience >= 1, "--early_stopping.patience must be at least 1.")
        require(min_delta >= 0, "--early_stopping.min_delta must not be negative.")
        self.patience, self.min_delta = patience, min_delta
        self.best: float | None = None
        self.waited = 0
        self._stopped_with_limits: list[int | None] | None = None

    @property
    def stopped(self) -> bool:
        return self._stopped_with_limits is not None

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        super().on_fit_start(trainer, pl_module)
        require(
            self.patience is None or (self.monitor and trainer.enable_validation),
            "--early_stopping.patience needs validation, and a metric in --early_stopping.monitor.",
        )
        if self._stopped_with_limits == _limits(trainer):
            trainer.should_stop = True
        elif self.stopped:
            log.info("The run had stopped early. It is being extended, with its patience renewed.")
            self._stopped_with_limits, self.waited = None, 0

    def on_step_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, end: StepEnd) -> None:
        if self.patience is None:
            return
        if end.validated and trainer.global_step > clock.last_phase_start(pl_module):
            score = self.score(trainer)
            if self.improves(score, self.best, self.min_delta):
                self.best, self.waited = score, 0
            else:
                self.waited += 1
        if self.waited >= self.patience and trainer.global_step >= (trainer.min_steps or 0):
            log.info(
                "Stopping early: %s has not improved in %d validations.", self.monitor, self.waited
            )
            trainer.should_stop, self._stopped_with_limits = True, _limits(trainer)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "waited": self.waited, "stopped": self._stopped_with_limits}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.waited = state_dict["best"], state_dict["waited"]
        self._stopped_with_limits = state_dict["stopped"]


def _limits(trainer: pl.Trainer) -> list[int | None]:
    return [trainer.max_steps, trainer.max_epochs]
