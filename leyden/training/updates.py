"""Accumulation, clipping and mixed precision for modules that step their own optimizers."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.optim import Optimizer

from leyden.config.schedule import OWN_RATE, RateSchedule
from leyden.training import clock, sharding
from leyden.training.internals import progress
from leyden.training.pipeline import PipelineStrategy

Batch = TypeVar("Batch")


class ManualUpdates:
    """Gives manual optimisation the trainer's accumulation and clipping, which Lightning refuses.

    Keep one as the module's `updates` attribute. In `training_step`, call `window` once, then
    `step` for each update.

    Args:
        rate: Scales the learning rate of each optimizer that does not keep its own.
        clip_per_tensor: Clip each gradient's norm by itself, not an optimizer's all together.
    """

    def __init__(self, rate: RateSchedule | None = None, clip_per_tensor: bool = False) -> None:
        self.rate, self.clip_per_tensor = rate, clip_per_tensor
        self._held: list[Any] = []

    def window(self, module: pl.LightningModule, batch: Batch) -> list[Batch]:
        """Return the batches to update on now: none, or all since the last update.

        Holding batches, not gradients, lets each of several losses have an update of its own.
        """
        trainer = module.trainer
        progress.count_manual_step(trainer)
        self._held.append(batch)
        if not clock.completes_update(trainer):
            return []
        window, self._held = self._held, []
        return window

    def step(
        self,
        module: pl.LightningModule,
        losses: Sequence[Callable[[], Tensor]],
        weight: float = 1.0,
        optimizers: Sequence[Optimizer] | None = None,
    ) -> Tensor:
        """Take one step on the sum of some losses, and return that sum, unweighted.

        Args:
            module: The module being trained.
            losses: One function per accumulated batch, each giving its share of the loss.
            weight: Multiplies the gradient.
            optimizers: Those to step, each with its own clipping; by default all.
        """
        trainer = module.trainer
        optimizers = trainer.optimizers if optimizers is None else optimizers
        total = []
        for number, compute in enumerate(losses, 1):
            with _gradient_sync(trainer, number == len(losses)):
                loss = compute()
                with torch.autocast(module.device.type, enabled=False):
                    module.manual_backward(loss * weight)
            total.append(loss.detach())
        pipeline = trainer.strategy if isinstance(trainer.strategy, PipelineStrategy) else None
        if pipeline is not None:
            pipeline.average_gradients(weight)
        scaler = getattr(trainer.precision_plugin, "scaler", None)
        for optimizer in optimizers:
            self._set_rate(trainer, optimizer)
            if not _trained(optimizer) and pipeline is None:  # a frozen stage keeps in step
                continue
            if scaler is not None:
                scaler.unscale_(optimizer)
            _clip(trainer, optimizer, self.clip_per_tensor)
            for callback in trainer.callbacks:  # type: ignore[attr-defined]
                callback.on_before_optimizer_step(trainer, module, optimizer)
            module.on_before_optimizer_step(optimizer)
            if scaler is None:
                optimizer.step()
            else:
                scaler.step(optimizer)
        if scaler is not None:
            scaler.update()  # once, or later optimizers would be unscaled by the wrong factor
        module.zero_grad()
        return torch.stack(total).sum()

    def _set_rate(self, trainer: pl.Trainer, optimizer: Optimizer) -> None:
        if self.rate is not None:
            share = self.rate.at(clock.current_step(trainer), clock.total_steps(trainer))
            for group in optimizer.param_groups:
                if not group.get(OWN_RATE):
                    group["lr"] = group.setdefault("initial_lr", group["lr"]) * share


def _gradient_sync(trainer: pl.Trainer, wanted: bool) -> AbstractContextManager[Any]:
    block = getattr(trainer.strategy, "block_backward_sync", None)
    return nullcontext() if wanted or block is None else block()


def _trained(optimizer: Optimizer) -> list[Any]:
    return [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]


def _clip(trainer: pl.Trainer, optimizer: Optimizer, per_tensor: bool) -> None:
    limit = getattr(trainer, "clip_limit", None)
    if not limit:
        return
    trained = _trained(optimizer)
    if trainer.gradient_clip_algorithm == "value":
        for parameter in trained:
            sharding.local(_entries(parameter)).clamp_(-limit, limit)
        return
    for together in [[each] for each in trained] if per_tensor else [trained]:
        norm = torch.nn.utils.get_total_norm([_entries(each) for each in together])
        if isinstance(trainer.strategy, PipelineStrategy) and not per_tensor:
            norm = trainer.strategy.norm_over_stages(norm)
        torch.nn.utils.clip_grads_with_norm_(together, limit, norm)


def _entries(parameter: Any) -> Tensor:
    """Return a gradient, or a view of a sparse one's values with repeated rows added up."""
    if not parameter.grad.is_sparse:
        return parameter.grad
    parameter.grad = parameter.grad.coalesce()
    return parameter.grad.values()
