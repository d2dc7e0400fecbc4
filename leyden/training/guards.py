"""Callbacks that every fit has: randomness tied to the step, equal ranks and finite weights."""

from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
import torch
import torch.distributed as dist

from leyden.errors import LeydenError
from leyden.nn.recurrent import keep_outside_autocast
from leyden.ranks import in_process_group
from leyden.seeding import derive_seed, run_seed, seed_generators
from leyden.training import clock, replicas, sharding


class NonFinite(LeydenError):
    """The loss or the weights stopped being numbers."""


def seed_step(trainer: pl.Trainer, purpose: str) -> None:
    """Seed every generator from the run's seed, the replica and the step."""
    seed = derive_seed(run_seed(), purpose, replicas.place(trainer).replica, trainer.global_step)
    seed_generators(seed)
    if (device := trainer.strategy.root_device).type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


class Reseed(pl.Callback):
    """Makes a batch's dropout and noise a pure function of the seed, the replica and the step."""

    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        seed_step(trainer, "noise")


class ShareBuffers(pl.Callback):
    """Validates with the first replica's buffers, such as batch statistics: those are saved."""

    def on_validation_epoch_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if in_process_group():
            for buffer in pl_module.buffers():
                if sharding.local(buffer) is buffer:
                    dist.broadcast(buffer, group=replicas.peers(trainer), group_src=0)


class RecurrentPrecision(pl.Callback):
    """Keeps a plugin's recurrent layers out of bf16 autocast, as Leyden's own are."""

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if trainer.precision == "bf16-mixed":
            keep_outside_autocast(pl_module)


class StopOnNonFinite(pl.Callback):
    """Ends the run on all ranks before a broken model is validated or saved."""

    def __init__(self) -> None:
        self._broken: torch.Tensor | None = None

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._broken = torch.zeros((), dtype=torch.int32, device=pl_module.device)

    def on_train_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
    ) -> None:
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        if isinstance(loss, torch.Tensor) and self._broken is not None:
            self._broken |= ~loss.isfinite().all()
        # Looking makes an accelerator wait, so there it is done only when logging does anyway.
        if pl_module.device.type == "cpu" or clock.is_log_step(trainer):
            self._look(trainer, "The loss")

    def on_validation_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._broken is not None:
            for parameter in pl_module.parameters():
                self._broken |= ~sharding.local(parameter).isfinite().all()
            self._look(trainer, "The loss or a weight")

    def on_save_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.on_validation_start(trainer, pl_module)

    def teardown(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        self._broken = None

    def _look(self, trainer: pl.Trainer, what: str) -> None:
        if self._broken is not None and in_process_group():
            dist.all_reduce(self._broken, dist.ReduceOp.MAX)
        if self._broken:
            raise NonFinite(f"{what} was not finite at step {trainer.global_step}.")
