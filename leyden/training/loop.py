"""Lightning's batch loop, counting batches and with a clean boundary between steps."""

from typing import Any

from pytorch_lightning.loops import _TrainingEpochLoop
from pytorch_lightning.loops.fetchers import _DataFetcher
from pytorch_lightning.trainer.connectors.logger_connector import _LoggerConnector
from pytorch_lightning.trainer.states import TrainerFn

from leyden.protocols import StepEnd
from leyden.training import clock


class BatchLoop(_TrainingEpochLoop):
    """Calls each callback's `on_step_end` when nothing of a step is left to do.

    A checkpoint saved from a stock hook has part of its step still pending, which a resumed run
    skips or repeats.
    """

    trainer: Any
    _trained = False
    _validated = False

    @property
    def global_step(self) -> int:
        """Batches trained on. Lightning counts every step of every optimizer."""
        return self.batch_progress.total.processed  # type: ignore[attr-defined]

    def advance(self, data_fetcher: _DataFetcher) -> None:
        before = self.global_step
        self._trained = self._validated = False
        at_boundary = self.restarted_on_last and not self.val_loop.restarted_mid_evaluation
        if self.restarting and at_boundary:
            self._skip_next_val = True  # it ran before the checkpoint was saved
            return
        super().advance(data_fetcher)
        self._trained = self.global_step > before

    def on_advance_end(self, data_fetcher: _DataFetcher) -> None:
        super().on_advance_end(data_fetcher)
        if not self._trained:
            return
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

    def _should_check_val_fx(self, data_fetcher: _DataFetcher) -> bool:
        if self.trainer._val_check_time_interval is not None:  # each rank has its own clock
            due = self.trainer.strategy.broadcast(super()._should_check_val_fx(data_fetcher))
        else:
            due = super()._should_check_val_fx(data_fetcher)
        # The last weights are always scored, so that they can be the best.
        final = self._trained and self.trainer.enable_validation and self._ends_run()
        self._validated = bool(due or final)
        return self._validated

    def _should_accumulate(self) -> bool:
        return super()._should_accumulate() and not self._ends_run()

    def _ends_run(self) -> bool:
        return self.batch_progress.total.ready == self.max_steps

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
