"""Which rank scores which batch, so that each example counts once."""

from typing import Any

import pytorch_lightning as pl
from lightning_fabric.utilities.data import _auto_add_worker_init_fn
from pytorch_lightning.trainer.connectors.data_connector import _DataConnector
from pytorch_lightning.trainer.states import RunningStage, TrainerFn
from torch.utils.data import DataLoader
from torchmetrics import Metric

from leyden.training import replicas
from leyden.training.signals import IgnoreStopSignals


class WholeEvaluationSets(_DataConnector):
    """Lets every rank score all of a plain DataLoader. Lightning's sampler repeats examples.

    In a fit, it also keeps any DataLoader's workers alive through a signal.
    """

    def _prepare_dataloader(self, dataloader: object, shuffle: bool, mode: RunningStage) -> object:
        if mode in (RunningStage.TRAINING, RunningStage.PREDICTING):
            dataloader = super()._prepare_dataloader(dataloader, shuffle, mode)
        fitting = self.trainer.state.fn == TrainerFn.FITTING
        if fitting and isinstance(dataloader, DataLoader) and dataloader.num_workers:
            _auto_add_worker_init_fn(dataloader, self.trainer.global_rank)  # only fills a gap
            if not isinstance(dataloader.worker_init_fn, IgnoreStopSignals):
                dataloader.worker_init_fn = IgnoreStopSignals(then=dataloader.worker_init_fn)
        return dataloader


class UnsyncedMetrics(pl.Callback):
    """Stops torchmetrics from adding up ranks that have each scored the whole set."""

    def __init__(self) -> None:
        self._held: list[tuple[Metric, Any]] = []

    def on_validation_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if all(_is_whole(trainer, loader) for loader in _loaders(trainer)):
            metrics = (each for each in pl_module.modules() if isinstance(each, Metric))
            self._held = [(metric, metric.distributed_available_fn) for metric in metrics]
            for metric, _ in self._held:
                metric.distributed_available_fn = bool  # which returns False

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        while self._held:
            metric, syncs = self._held.pop()
            metric.distributed_available_fn = syncs

    on_test_start, on_test_end = on_validation_start, on_validation_end


def place_in_set(trainer: pl.Trainer, loader_number: int, batch_number: int) -> int | None:
    """Return the place of this rank's batch among all ranks', or None if it must not count."""
    loader, (replica, count, leads) = _loaders(trainer)[loader_number], replicas.place(trainer)
    is_padding = batch_number >= getattr(loader, "real_batches", batch_number + 1)
    is_repeat = not leads or (replica > 0 and _is_whole(trainer, loader))
    return None if is_padding or is_repeat else batch_number * count + replica


def _loaders(trainer: Any) -> list[Any]:
    return trainer._active_loop._combined_loader.flattened


def _is_whole(trainer: pl.Trainer, loader: Any) -> bool:
    """Whether the loader leaves dividing its data to Lightning."""
    connector = trainer._data_connector
    return isinstance(loader, DataLoader) and connector._requires_distributed_sampler(loader)
