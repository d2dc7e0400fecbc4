"""Schedules for the weights of loss terms, or for any other number in a module."""

from dataclasses import FrozenInstanceError, replace
from numbers import Real
from typing import Any

import pytorch_lightning as pl
import torch

from leyden.callbacks.recording import record
from leyden.config.schedule import Schedule
from leyden.errors import require, suggestion
from leyden.training import clock


class LambdaSchedules(pl.Callback):
    """Sets named attributes of the module before each batch, and logs them and learning rates.

    Args:
        schedules: For each attribute, such as `lambda_parallel` or `network.dropout.p`, a number
            or points such as `0:1,100000:0.1,300000:0` or `0:1,50%:0`.
    """

    def __init__(self, schedules: dict[str, float | str] | None = None) -> None:
        self.schedules = {
            name: Schedule(spec, f"--lambdas.schedules.{name}")
            for name, spec in (schedules or {}).items()
        }
        self._values: dict[str, float] = {}

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        for name in self.schedules:
            owner, attribute = _locate(pl_module, name)
            held = {} if owner is None else dict(vars(owner))
            if isinstance(owner, torch.nn.Module):
                held |= dict(owner.named_buffers(recurse=False))
            weights = [key for key, value in held.items() if _is_weight(value)]
            require(
                attribute in weights,
                f"--lambdas.schedules: {type(pl_module).__name__} has no number called {name}."
                + suggestion(attribute, weights),
            )
        own = {name: x for name, x in vars(pl_module).items() if isinstance(x, Schedule)}
        self.schedules = own | self.schedules

    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        for name, schedule in self.schedules.items():
            value = self._values[name] = clock.scheduled(schedule, trainer)
            _assign(pl_module, name, value)

    def on_train_batch_end(self, trainer: pl.Trainer, *args: Any) -> None:
        if clock.is_log_step(trainer):
            weights = {f"lambda/{k.removeprefix('lambda_')}": x for k, x in self._values.items()}
            rates = {
                f"lr/{i}": float(o.param_groups[0]["lr"]) for i, o in enumerate(trainer.optimizers)
            }
            record(trainer, weights | rates)


def _locate(module: Any, name: str) -> tuple[Any, str]:
    *parents, attribute = name.split(".")
    for parent in parents:
        module = getattr(module, parent, None)
    return module, attribute


def _assign(module: Any, name: str, value: Any) -> None:
    owner, attribute = _locate(module, name)
    if isinstance(current := getattr(owner, attribute), torch.Tensor):
        current.fill_(value)
        return
    try:
        setattr(owner, attribute, value)
    except FrozenInstanceError:  # a group of settings
        _assign(module, name.rpartition(".")[0], replace(owner, **{attribute: value}))


def _is_weight(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.numel() == 1 and value.is_floating_point()
    return isinstance(value, Real | Schedule) and not isinstance(value, bool)
