"""Batch norm over all ranks' batches, which `--trainer.sync_batchnorm` turns on.

torch's own runs only on GPUs, and replaces layers, which drops the activation that many of timm's
have inside them. Here the layers stay, and their call to `batch_norm` is answered differently.
"""

from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.hooks import RemovableHandle

from leyden.ranks import in_process_group
from leyden.training import replicas
from leyden.training.internals import operators


class SharedBatchStatistics(pl.Callback):
    """Makes every batch norm layer train as if the replicas' batches were one."""

    def __init__(self) -> None:
        self._hooks: list[RemovableHandle] = []

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if not in_process_group() or replicas.place(trainer).replicas == 1:
            return
        mode = _Sharing(replicas.peers(trainer))

        def enter(*_: Any) -> None:
            mode.__enter__()

        def leave(*_: Any) -> None:
            mode.__exit__(None, None, None)

        for layer in pl_module.modules():
            if operators.is_batch_norm(layer):
                self._hooks.append(layer.register_forward_pre_hook(enter))
                self._hooks.append(layer.register_forward_hook(leave, always_call=True))

    def teardown(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        while self._hooks:
            self._hooks.pop().remove()


class _Sharing(TorchFunctionMode):
    def __init__(self, group: dist.ProcessGroup | None) -> None:
        super().__init__()
        self.group = group

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is F.batch_norm and kwargs["training"] and torch.is_grad_enabled():
            return self._normalised(*args, **kwargs)
        return function(*args, **(kwargs or {}))

    def _normalised(
        self,
        values: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        *,
        weight: Tensor | None,
        bias: Tensor | None,
        training: bool,
        momentum: float,
        eps: float,
    ) -> Tensor:
        wide = values.to(torch.promote_types(values.dtype, torch.float32)).movedim(1, -1)
        rows = wide.flatten(0, -2)
        sums = _Summed.apply(F.pad(rows.sum(0), (0, 1), value=len(rows)), self.group)
        count, mean = sums[-1].detach(), sums[:-1] / sums[-1].detach()
        centred = wide - mean
        variance = _Summed.apply(centred.square().flatten(0, -2).sum(0), self.group) / count
        if running_mean is not None and running_var is not None:
            unbiased = variance.detach() * count / (count - 1)
            running_mean.lerp_(mean.detach().to(running_mean.dtype), momentum)
            running_var.lerp_(unbiased.to(running_var.dtype), momentum)
        scaled = centred * ((variance + eps).rsqrt() * (1 if weight is None else weight))
        return (scaled if bias is None else scaled + bias).movedim(-1, 1).to(values.dtype)


class _Summed(torch.autograd.Function):
    """A sum over the ranks. Every rank's loss depends on it, so their gradients add up too."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, group: dist.ProcessGroup | None) -> Tensor:
        ctx.group, total = group, values.clone()
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=ctx.group)
        return total, None
