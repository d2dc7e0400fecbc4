"""Epochs inside an endless stream of batches, which to Lightning is one long epoch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from pytorch_lightning.loops import _FitLoop
from pytorch_lightning.trainer import call
from pytorch_lightning.utilities.model_helpers import is_overridden

from leyden import ranks
from leyden.errors import require
from leyden.training.guards import seed_step
from leyden.training.hook_settings import HookSettings
from leyden.training.internals.results import ResumableResults


class StreamEpochs:
    """Calls the epoch hooks and steps the epoch schedulers once for each pass over the data.

    Attributes:
        current: The number of the pass, from 0, while one is under way.
    """

    def __init__(self, trainer: Any, results: ResumableResults) -> None:
        self.trainer, self._results, self._settings = trainer, results, HookSettings()
        self.current: int | None = None

    def before_step(self) -> None:
        self.current, done = divmod(self.trainer.global_step, self.trainer.steps_per_epoch)
        if done == 0:
            with self._calling("on_train_epoch_start") as hook:
                call._call_callback_hooks(self.trainer, hook)
                call._call_lightning_module_hook(self.trainer, hook)

    def after_step(self, validated: bool) -> None:
        if self.trainer.global_step % self.trainer.steps_per_epoch == 0:
            self._step_schedulers(on_plateau=False, validated=validated)
            self.end()
            self._step_schedulers(on_plateau=True, validated=validated)

    def end(self) -> None:
        """End the pass that is under way, if there is one, in the order that Lightning does."""
        if self.current is None:
            return
        trainer, logging = self.trainer, self.trainer._logger_connector
        logging.epoch_end_reached()
        with self._calling("on_train_epoch_end") as hook:
            call._call_callback_hooks(trainer, hook, monitoring_callbacks=False)
            call._call_lightning_module_hook(trainer, hook)
            call._call_callback_hooks(trainer, hook, monitoring_callbacks=True)
        logging.on_epoch_end()
        logging.update_train_epoch_metrics()
        self.current = None

    def state(self) -> list[dict[str, Any]]:
        """Return each rank's part in the pass so far. Every rank must call it."""
        settings = self._settings.state(self.trainer.lightning_module)
        return ranks.gather({"settings": settings, "sums": self._results.sums()})

    def restore(self, state: list[dict[str, Any]]) -> None:
        own = state[self.trainer.global_rank % len(state)]
        self._settings.restore(self.trainer.lightning_module, own["settings"])
        self._results.resumed = dict(own["sums"])

    @contextmanager
    def _calling(self, hook: str) -> Iterator[str]:
        module = self.trainer.lightning_module
        used = any(is_overridden(hook, each) for each in (module, *self.trainer.callbacks))
        if used:
            seed_step(self.trainer, hook)
        with self._settings.watching(module) if used else nullcontext():
            yield hook

    def _step_schedulers(self, on_plateau: bool, validated: bool) -> None:
        trainer, module = self.trainer, self.trainer.lightning_module
        for config in trainer.lr_scheduler_configs if module.automatic_optimization else ():
            due = trainer.global_step % (trainer.steps_per_epoch * config.frequency) == 0
            if config.interval != "epoch" or config.reduce_on_plateau != on_plateau or not due:
                continue
            score = trainer.callback_metrics.get(config.monitor) if on_plateau else None
            require(
                not on_plateau or (score is not None and validated),
                f"ReduceLROnPlateau needs {config.monitor} at the end of each epoch. Check the "
                "name, and leave --trainer.val_check_interval at 1.0.",
            )
            module.lr_scheduler_step(config.scheduler, score)


class FitLoop(_FitLoop):
    """Leaves a stream's epoch hooks to `StreamEpochs`."""

    trainer: Any
    epoch_loop: Any

    def on_advance_start(self) -> None:
        if not self.trainer.steps_per_epoch:
            super().on_advance_start()
        elif not self.restarted_mid_epoch and not self.restarted_on_epoch_end:
            self.epoch_progress.increment_ready()
            self.epoch_progress.increment_started()

    def on_advance_end(self) -> None:
        if not self.trainer.steps_per_epoch:
            return super().on_advance_end()
        # A pass that the run's end cuts short ends after the last checkpoint, from which a longer
        # run can then finish it.
        self.epoch_loop.epochs.end()
        self.epoch_progress.increment_processed()
        self.epoch_progress.increment_completed()
