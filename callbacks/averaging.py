"""An exponential moving average (EMA) of the weights."""

import math
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from leyden.errors import require
from leyden.training import clock, sharding
from leyden.training.internals import operators
from leyden.training.pipeline import PipelineStrategy

TRAINING_WEIGHTS = "training_weights"


class MovingAverage(pl.Callback):
    """Validates and saves averaged weights, while training goes on from the raw ones.

    A checkpoint's `state_dict` holds the average. Lightning's own callback deep-copies the
    module, which a sharded one does not allow.

    Args:
        decay: The share of the average kept at each update, such as 0.99; null turns averaging
            off. Early updates keep less, so that the random start is soon forgotten. 1 gives
            the plain mean of the weights after every update.
    """

    def __init__(self, decay: float | None = None) -> None:
        require(
            decay is None or 0 < decay <= 1, "--averaging.decay must be above 0, and at most 1."
        )
        self.decay = decay
        self._names: dict[str, str] = {}  # a shared tensor has several
        self._live: dict[str, Tensor] = {}
        self._other: dict[str, Tensor] = {}  # the average, or while swapped the raw weights
        self._swapped = False
        self._resumed: dict[str, Tensor] | None = None

    def on_load_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._resumed = checkpoint.get(TRAINING_WEIGHTS)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.decay is None:
            return
        first_names: dict[int, str] = {}
        for name, tensor in pl_module.state_dict(keep_vars=True).items():
            if isinstance(tensor, Tensor) and tensor.is_floating_point():
                self._names[name] = first_names.setdefault(id(tensor), name)
                self._live[self._names[name]] = tensor
        self._other = {name: tensor.detach().clone() for name, tensor in self._live.items()}
        self._swapped = False
        if self._resumed is not None:  # the module has been given the average
            with torch.no_grad():
                for name, tensor in self._live.items():
                    if tensor.numel():  # another stage's weights are empty
                        tensor.copy_(sharding.placed_like(self._resumed[name], tensor))
            self._resumed = None

    @torch.no_grad()
    def on_train_batch_end(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, *args: Any
    ) -> None:
        if self.decay is not None and clock.completes_update(trainer):
            start = clock.last_phase_start(pl_module)
            steps = trainer.global_step - (start if trainer.global_step > start else 0)
            updates = steps // clock.accumulation(trainer)
            share = 1 - min(self.decay, updates / (updates + 9))
            if self.decay == 1:
                share = 1 / math.ceil(steps / clock.accumulation(trainer))
            average, live = (
                [sharding.local(tensor) for tensor in tensors.values()]
                for tensors in (self._other, self._live)
            )
            operators.lerp_each(average, live, share)
            if trainer.global_step == start:  # the parts that are now fixed keep their average
                for weights, averaged in zip(live, average, strict=True):
                    weights.copy_(averaged)

    def on_validation_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if trainer.state.fn == "fit":
            sharding.reshard(pl_module)
            self._swap()

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.on_validation_start(trainer, pl_module)

    def on_fit_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._swap()  # leave the module with the weights that were scored

    def on_save_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if not self._other:
            return
        saved, other = checkpoint["state_dict"], sharding.whole(self._other, trainer.is_global_zero)
        if isinstance(trainer.strategy, PipelineStrategy):
            other = trainer.strategy.whole(other)
        if self._swapped:
            checkpoint[TRAINING_WEIGHTS] = other
        else:
            checkpoint[TRAINING_WEIGHTS] = {name: saved[name] for name in other}
            saved.update({name: other[first] for name, first in self._names.items()})

    @torch.no_grad()
    def _swap(self) -> None:
        for name, other in self._other.items():
            live = self._live[name]
            other = self._other[name] = other.to(live.device)
            held = live.detach().clone()
            live.copy_(other)
            other.copy_(held)
        self._swapped = not self._swapped
