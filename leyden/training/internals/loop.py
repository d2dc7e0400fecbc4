"""Lightning's batch loop, counting batches and with a clean boundary between steps."""

from typing import Any

from pytorch_lightning.loops import _TrainingEpochLoop
from pytorch_lightning.loops.fetchers import _DataFetcher

from leyden.protocols import StepEnd
from leyden.training import clock
from leyden.training.guards import seed_step
from leyden.training.internals import progress
from leyden.training.internals.epochs import StreamEpochs
from leyden.training.internals.results import ResumableResults


class BatchLoop(_TrainingEpochLoop):
    """Calls each callback's `on_step_end` when nothing of a step is left to do.

    A checkpoint saved from a stock hook has part of its step still pending, which a resumed run
    skips or repeats.
    """

    trainer: Any
    _trained = False
    _validated = False
    _done_before_saving = False

    def __init__(self, trainer: Any, min_steps: int | None, max_steps: int) -> None:
        super().__init__(trainer, min_steps, max_steps)
        self._results = results = ResumableResults()
        self.epochs = StreamEpochs(trainer, results)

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
        if self.trainer.steps_per_epoch:
            self.epochs.before_step()
        seed_step(self.trainer, "transfer")
        super().advance(data_fetcher)
        self._trained = self.global_step > before

    def on_advance_end(self, data_fetcher: _DataFetcher) -> None:
        if not self._done_before_saving:
            super().on_advance_end(data_fetcher)
        if not self._trained:
            return
        trainer = self.trainer
        if trainer.steps_per_epoch:
            self.epochs.after_step(self._validated)
        last = clock.is_last_step(trainer)
        settled = last or clock.completes_update(trainer)
        signal = trainer.signals.agreed() if settled and not last else 0
        end = StepEnd(validated=self._validated, settled=settled, interrupted=bool(signal))
        for callback in trainer.callbacks:
            if hasattr(callback, "on_step_end"):
                callback.on_step_end(trainer, trainer.lightning_module, end)
        if signal:
            trainer.signals.stop(signal)

    def on_save_checkpoint(self) -> dict[str, Any]:
        return {**super().on_save_checkpoint(), "epoch_so_far": self.epochs.state()}

    def on_load_checkpoint(self, state_dict: dict[str, Any]) -> None:
        super().on_load_checkpoint(state_dict)
        if "epoch_so_far" in state_dict:
            self.epochs.restore(state_dict["epoch_so_far"])

    def _should_check_val_fx(self, data_fetcher: _DataFetcher) -> bool:
        if self.trainer._val_check_time_interval is not None:  # each rank has its own clock
            due = self.trainer.strategy.broadcast(super()._should_check_val_fx(data_fetcher))
        else:
            due = super()._should_check_val_fx(data_fetcher)
        # The last weights are always scored, so that they can be the best.
        trainer = self.trainer
        wants_first = getattr(trainer.lightning_module, "validates_first_step", False)
        is_first = wants_first and progress.batches_begun(trainer) == clock.accumulation(trainer)
        extra = (
            self._trained and trainer.enable_validation and (is_first or clock.ends_run(trainer))
        )
        self._validated = bool(due or extra)
        return self._validated

    def _should_accumulate(self) -> bool:
        return super()._should_accumulate() and not clock.ends_run(self.trainer)

    def _broadcast_sigterm_tensor(self) -> None:
        """Ranks agree on signals at the end of the step instead."""
