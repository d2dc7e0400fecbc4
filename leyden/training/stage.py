"""Running one stage of a pipeline, in step with the others, on `torch.distributed.pipelining`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch import Tensor, nn

from leyden.errors import require
from leyden.seeding import derive_seed

Loss = Callable[[Tensor, Tensor], Tensor]
Order = Literal["1f1b", "gpipe"]


class Stage:
    """Every stage of a pipeline must make the same calls, with the same batch.

    Args:
        piece: This rank's part of the network.
        group: The pipeline's ranks, in the order of their stages.
        host_group: The same ranks, for plain values.
    """

    def __init__(
        self,
        piece: nn.Module,
        group: dist.ProcessGroup,
        host_group: dist.ProcessGroup,
        micro_batches: int,
        order: Order,
    ) -> None:
        self.group, self.host_group = group, host_group
        self.micro_batches, self.order = micro_batches, order
        self._piece = _InPrecision(piece)
        self.loss_of_rows: Loss | None = None
        # A schedule has buffers of fixed shapes, so each shape of batch needs its own.
        self._schedule = lru_cache(4)(self._new_schedule)

    def forward(self, inputs: Tensor) -> Tensor:
        """Stand in for the whole network: train on `loss_of_rows` if it is set, or evaluate."""
        if self.loss_of_rows is None or not torch.is_grad_enabled():
            return self.evaluate(inputs)
        rows = torch.arange(len(inputs), device=inputs.device)
        return self.train(inputs, rows, self.loss_of_rows)

    def train(self, inputs: Tensor, targets: Tensor, loss: Loss) -> Tensor:
        """Add the gradient of the micro-batches' summed losses, and return the joined outputs."""
        require(
            len(inputs) % self.micro_batches == 0,
            f"A batch of {len(inputs)} cannot be split into {self.micro_batches} equal "
            "micro-batches. Change the batch size, or --trainer.strategy.micro_batches.",
        )
        self._loss = loss
        with self._own_noise(inputs.device):
            return self._run(inputs, targets)

    def evaluate(self, inputs: Tensor) -> Tensor:
        """Return the joined outputs for a batch of any size."""
        require(
            not torch.is_grad_enabled(),
            "In a pipeline, train through leyden.training.pipeline.outputs_to_train.",
        )
        padding = inputs.new_zeros(-len(inputs) % self.micro_batches, *inputs.shape[1:])
        return self._run(torch.cat([inputs, padding]), None)[: len(inputs)]

    def _run(self, inputs: Tensor, targets: Tensor | None) -> Tensor:
        device = inputs.device
        schedule = self._schedule(targets is not None, device, inputs.shape)
        self._piece.precision = partial(
            torch.autocast,
            device.type,
            torch.get_autocast_dtype(device.type),
            torch.is_autocast_enabled(device.type),
        )
        with torch.autocast(device.type, enabled=False):  # backward passes run in here too
            given = [inputs] if self.group.rank() == 0 else []
            outputs = schedule.step(*given, target=targets)
        return self._from_last_stage(outputs, device)

    def _new_schedule(self, training: bool, device: torch.device, shape: torch.Size) -> Any:
        # Few runs need this package, which is slow to import.
        from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe

        def loss(outputs: Tensor, targets: Tensor) -> Tensor:
            with self._piece.precision():
                return self._loss(outputs, targets)

        index, count = self.group.rank(), self.group.size()
        stage = PipelineStage(self._piece, index, count, device, group=self.group)
        kind = Schedule1F1B if training and self.order == "1f1b" else ScheduleGPipe
        # torch's scaling would also divide what earlier batches have accumulated.
        return kind(stage, self.micro_batches, loss if training else None, scale_grads=False)

    def _from_last_stage(self, outputs: Tensor | None, device: torch.device) -> Tensor:
        last = self.group.size() - 1
        form: list[Any] = [None, None] if outputs is None else [outputs.shape, outputs.dtype]
        dist.broadcast_object_list(form, group=self.host_group, group_src=last)
        if outputs is None:
            outputs = torch.empty(form[0], dtype=form[1], device=device)
        outputs = outputs.detach()
        dist.broadcast(outputs, group=self.group, group_src=last)
        return outputs

    @contextmanager
    def _own_noise(self, device: torch.device) -> Iterator[None]:
        """Stages share a seed, so that they augment a batch alike, but must not share dropout."""
        seed = derive_seed(int(torch.randint(2**62, ())), self.group.rank())
        accelerators = [] if device.type == "cpu" else [device]
        with torch.random.fork_rng(accelerators):
            torch.default_generator.manual_seed(seed)
            if accelerators:
                torch.get_device_module(device).manual_seed(seed)
            yield


class _InPrecision(nn.Module):
    precision: Callable[[], torch.autocast]

    def __init__(self, piece: nn.Module) -> None:
        super().__init__()
        self.piece = piece

    def forward(self, inputs: Tensor) -> Tensor:
        with self.precision():
            return self.piece(inputs)
