"""Lightning's trainer, with Leyden's loops and connectors in place of its own."""

from typing import Any, TypeAlias

import pytorch_lightning as pl
from lightning_fabric.plugins.precision.precision import _PRECISION_INPUT

from leyden.training.internals.epochs import FitLoop
from leyden.training.internals.evaluation import UnsyncedMetrics, WholeEvaluationSets
from leyden.training.internals.launcher import Launcher
from leyden.training.internals.logging import BatchLogging
from leyden.training.internals.loop import BatchLoop
from leyden.training.internals.results import PooledResults
from leyden.training.internals.signals import SignalConnector
from leyden.training.signals import Signals

Precision: TypeAlias = _PRECISION_INPUT


class RewiredTrainer(pl.Trainer):
    """The base of `leyden.training.trainer.Trainer`."""

    steps_per_epoch: int | None = None  # set for a stream

    def rewire(self: Any) -> None:
        """Replace the parts. Call it once `pl.Trainer.__init__` has made them."""
        batches = BatchLoop(self, self.min_steps, self.max_steps)
        self.fit_loop = FitLoop(self, self.min_epochs, self.max_epochs)
        self.fit_loop.epoch_loop = batches
        for loop in (batches.val_loop, self.validate_loop, self.test_loop):
            loop._results = PooledResults()
        self._logger_connector = _recast(self._logger_connector, BatchLogging(self))
        self._data_connector = _recast(self._data_connector, WholeEvaluationSets(self))
        self.signals = Signals(self, self._accelerator_connector.cluster_environment)
        self._signal_connector = SignalConnector(self, self.signals)
        self.callbacks.insert(0, UnsyncedMetrics())

    @property
    def current_epoch(self: Any) -> int:
        """The number of whole passes over the training data, before the one under way."""
        if not self.steps_per_epoch:
            return self.fit_loop.epoch_progress.current.processed
        current = self.fit_loop.epoch_loop.epochs.current
        return self.global_step // self.steps_per_epoch if current is None else current

    def use_own_launcher(self: Any) -> None:
        environment = self._accelerator_connector.cluster_environment
        self.strategy._launcher = Launcher(environment, self.num_devices, self.num_nodes)

    def follow_stream(self: Any, steps_per_epoch: int) -> None:
        """Restate in steps what is set in epochs, for a loader that never ends."""
        self.steps_per_epoch, self.limit_train_batches = steps_per_epoch, 1.0
        self._accelerator_connector.use_distributed_sampler = False  # it deals its own batches
        loop = self.fit_loop
        if loop.max_epochs is not None and loop.max_epochs >= 0:
            limits = [n for n in (self.max_steps, loop.max_epochs * steps_per_epoch) if n >= 0]
            loop.epoch_loop.max_steps = min(limits)
        if loop.min_epochs:
            loop.epoch_loop.min_steps = max(self.min_steps or 0, loop.min_epochs * steps_per_epoch)
        loop.min_epochs, loop.max_epochs = 0, -1
        if isinstance(self.val_check_interval, float):
            epochs = self.val_check_interval * (self.check_val_every_n_epoch or 1)
            self.val_check_interval = max(1, int(steps_per_epoch * epochs))
        self.check_val_every_n_epoch = None


def checkpoint_contents(trainer: pl.Trainer, weights_only: bool) -> dict[str, Any]:
    """Return what Lightning would save. Every rank must call it."""
    return trainer._checkpoint_connector.dump_checkpoint(weights_only)


def _recast(old: Any, new: Any) -> Any:
    vars(new).update(vars(old))
    return new
