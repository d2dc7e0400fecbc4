"""Lightning's batch loop, counting batches and with a clean boundary between steps."""

from typing import Any

from pytorch_lightning.loops import _TrainingEpochLoop
from pytorch_lightning.loops.fetchers import _DataFetcher
from pytorch_lightning.trainer.connectors.logger_connector import _LoggerConnector
from pytorch_lightning.trainer.states import TrainerFn

from leyden.errors import require
from leyden.protocols import StepEnd
from leyden.training import clock
from leyden.training.guards import seed_step


class BatchLoop(_TrainingEpochLoop):
    """Calls each callback's `on_step_end` when nothing of a step is left to do.

    A checkpoint saved from a stock hook has part of its step still pending, which a resumed run
    skips or repeats.
    """

    trainer: Any
    _trained = False
    _validated = False
    _done_before_saving = False

    @property
    def global_step(self) -> int:
        """Batches trained on. Lightning counts every step of every optimizer."""
        return self.batch_progress.total.processed  # type: ignore[attr-defined]

    def advance(self, data_fetcher: _DataFetcher) -> None:
        before = self.global_step
        self._trained = self._validated = False
        at_boundary = self.restarted_on_last and not self.val_loop.restarted_mid_evaluation
        self._done_before_saving = self.restarting and at_boundary
        if self._done_before_saving:
            return
        seed_step(self.trainer, "transfer")
        super().advance(data_fetcher)
        self._trained = self.global_step > before

    def on_advance_end(self, data_fetcher: _DataFetcher) -> None:
        if not self._done_before_saving:
            super().on_advance_end(data_fetcher)
        if not self._trained:
            return
        self._step_epoch_schedulers()
        trainer = self.trainer
        last = clock.is_last_step(trainer)
        settled = last or clock.completes_update(trainer)
        signal = trainer.signals.agreed() if settled and not last else 0
        end = StepEnd(validated=self._validated, settled=settled, interrupted=bool(signal))
        for callback in trainer.callbacks:
            if hasattr(callback, "on_step_end"):
                callback.on_step_end(trainer, trainer.lightning_module, end)
        if signal:
            trainer.signals.stop(signal)

    def _step_epoch_schedulers(self) -> None:
        """To Lightning a stream is one endless epoch, so it would never step these."""
        trainer, module = self.trainer, self.trainer.lightning_module
        if not trainer.steps_per_epoch or not module.automatic_optimization:
            return
        for config in trainer.lr_scheduler_configs:
            period = trainer.steps_per_epoch * config.frequency
            if config.interval == "epoch" and self.global_step % period == 0:
                score = trainer.callback_metrics.get(config.monitor)
                require(
                    not config.reduce_on_plateau or (score is not None and self._validated),
                    f"ReduceLROnPlateau needs {config.monitor} at the end of each epoch. Check the "
                    "name, and leave --trainer.val_check_interval at 1.0.",
                )
                module.lr_scheduler_step(
                    config.scheduler, score if config.reduce_on_plateau else None
                )

    def _should_check_val_fx(self, data_fetcher: _DataFetcher) -> bool:
        if self.trainer._val_check_time_interval is not None:  # each rank has its own clock
            due = self.trainer.strategy.broadcast(super()._should_check_val_fx(data_fetcher))
        else:
            due = super()._should_check_val_fx(data_fetcher)
        # The last weights are always scored, so that they can be the best.
        final = self._trained and self.trainer.enable_validation and clock.ends_run(self.trainer)
        self._validated = bool(due or final)
        return self._validated

    def _should_accumulate(self) -> bool:
        return super()._should_accumulate() and not clock.ends_run(self.trainer)

    def _broadcast_sigterm_tensor(self) -> None:
        """Ranks agree on signals at the end of the step instead."""


class BatchLogging(_LoggerConnector):
    """Logs against the count of batches trained on, so that a step has one number everywhere."""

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
