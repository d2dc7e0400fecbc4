"""The strategy behind `--trainer.strategy pipeline`, and what a task does to run under it."""

import copy
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, Protocol, TypeVar, get_args, runtime_checkable

import pytorch_lightning as pl
import torch
import torch.distributed as dist
from lightning_fabric.plugins.collectives.torch_collective import default_pg_timeout
from lightning_utilities.core.apply_func import apply_to_collection
from pytorch_lightning.strategies import Strategy
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden.errors import require
from leyden.training import cutting
from leyden.training.internals.strategies import UnwrappedDDP
from leyden.training.stage import Loss, Order, Stage

log = logging.getLogger(__name__)
Key = TypeVar("Key")


@runtime_checkable
class Pipelines(Protocol):
    """A module that can run as a pipeline.

    A `TaskModule`'s objective must have the network's output as its own. Any other module trains
    through `outputs_to_train` and its `updates`, a `ManualUpdates`. Both evaluate by calling the
    network. Every stage gets the outputs, so see `replicas.place` before counting.
    """

    updates: Any

    def pipeline_network(self) -> tuple[nn.Module, Tensor]:
        """Return the network, which maps one tensor to one, and an input for it on the CPU."""


def outputs_to_train(
    module: pl.LightningModule, network: nn.Module, inputs: Tensor, targets: Tensor, loss: Loss
) -> Tensor:
    """Return `network(inputs)`, from which the caller goes on to `loss(outputs, targets)`.

    A pipeline interleaves forward and backward passes, so it takes that loss's gradient here, and
    joins the outputs. The loss of a batch must therefore be the sum of its micro-batches'.
    """
    strategy = module.trainer.strategy
    if not isinstance(strategy, PipelineStrategy):
        return network(inputs)
    assert strategy.stage is not None
    return strategy.stage.train(inputs, targets, loss)


@contextmanager
def training_on(module: pl.LightningModule, loss: Callable[..., Tensor]) -> Iterator[None]:
    """In a pipeline, make a call of the network in this block take the gradient of a loss too.

    That is `loss(outputs, rows, parts)`, for the rows of one of a batch's `parts` micro-batches.
    """
    stage = getattr(module.trainer.strategy, "stage", None)
    if stage is None:
        yield
        return
    stage.loss_of_rows = partial(loss, parts=stage.micro_batches)
    try:
        yield
    finally:
        stage.loss_of_rows = None


class PipelineStrategy(UnwrappedDDP):
    """Gives each rank one stage of the network, and passes micro-batches through the stages.

    Other stages' parameters are emptied, not removed, so that names and the optimizer's numbering
    are those of one process. Checkpoints are the same single files as any other strategy's.

    Args:
        stages: By default one for each rank. Fewer make replicas of the pipeline, which get
            different batches and average their gradients.
        micro_batches: The equal parts of a batch; by default 4, or one for each stage if more.
        schedule: 1f1b alternates forward and backward passes, and so holds fewer activations;
            gpipe runs every forward pass first.
        process_group_backend: torch.distributed's backend; by default the device's.
        timeout: How long a rank waits for the others.
    """

    peers: dist.ProcessGroup  # the ranks that hold this stage, one in each replica

    def __init__(
        self,
        stages: int | None = None,
        micro_batches: int | None = None,
        schedule: Order = "1f1b",
        process_group_backend: str | None = None,
        timeout: timedelta | None = None,
    ) -> None:
        super().__init__(
            process_group_backend=process_group_backend, timeout=timeout or default_pg_timeout
        )
        self._stages, self._micro_batches, self._order = stages, micro_batches, schedule
        self.stage: Stage | None = None
        self._elsewhere: set[str] = set()  # the names of other stages' parameters and buffers
        self._emptied: set[Tensor] = set()

    @property
    def stages(self) -> int:
        ranks = self.num_nodes * self.num_processes
        _require_count(self._stages, "stages")
        require(
            ranks % (self._stages or 1) == 0,
            f"--trainer.strategy.stages {self._stages} needs a multiple of {self._stages} "
            f"processes, and there are {ranks}. Change it, or --trainer.devices.",
        )
        return self._stages or ranks

    @property
    def micro_batches(self) -> int:
        _require_count(self._micro_batches, "micro_batches")
        return self._micro_batches or max(4, self.stages)

    @property
    def distributed_sampler_kwargs(self) -> dict[str, Any]:
        stages = 1 if self._predicting else self.stages
        return {"num_replicas": self.world_size // stages, "rank": self.global_rank // stages}

    @property
    def _predicting(self) -> bool:
        module = self.lightning_module
        return module is not None and module.trainer.state.fn == "predict"

    def connect(self, model: pl.LightningModule) -> None:
        require(
            isinstance(model, Pipelines),
            f"{type(model).__name__} cannot run under --trainer.strategy pipeline, which needs "
            "leyden.training.pipeline.Pipelines. Try --trainer.strategy sharded.",
        )
        require(
            getattr(self.precision_plugin, "scaler", None) is None,
            "--trainer.strategy pipeline cannot scale the loss for --trainer.precision 16-mixed. "
            "Use bf16-mixed or 32-true.",
        )
        require(self._order in get_args(Order), "The pipeline's schedule must be 1f1b or gpipe.")
        require(
            self.micro_batches >= self.stages or self._order != "1f1b",
            f"The 1f1b schedule needs a micro-batch for each of the {self.stages} stages. Raise "
            "--trainer.strategy.micro_batches, or give --trainer.strategy.schedule gpipe.",
        )
        require(
            self.stage is None or (model is self.lightning_module and not self._predicting),
            "This trainer holds one stage of a network. Load a checkpoint with a new trainer.",
        )
        super().connect(model)

    def setup(self, trainer: pl.Trainer) -> None:
        module = trainer.lightning_module
        dividing = self.stage is None and not self._predicting
        if dividing:  # before the move, so that no device ever holds the whole network
            self._divide(module)
        Strategy.setup(self, trainer)
        if dividing:  # without a seed, replicas start from different weights
            for tensor in (*module.parameters(), *module.buffers()):
                if tensor.numel():
                    dist.broadcast(tensor.detach(), group=self.peers, group_src=0)

    def _divide(self, module: pl.LightningModule) -> None:
        assert isinstance(module, Pipelines)
        network, example = module.pipeline_network()
        inside = set(network.parameters())
        for name, weights in module.named_parameters():
            require(
                weights in inside or not weights.requires_grad,
                f"--trainer.strategy pipeline: {name} is outside the network that is cut.",
            )
        cut, index = cutting.cut(network, example, self.stages), self.global_rank % self.stages
        if self.is_global_zero:
            log.info("Parameters in each stage: %s.", ", ".join(f"{x:,}" for x in cut.sizes))
        grid = torch.arange(self.world_size).view(-1, self.stages)
        self.peers = self._group(grid.T)
        groups = self._group(grid), self._group(grid, "gloo")
        self.stage = Stage(cut.pieces[index], *groups, self.micro_batches, self._order)
        network.forward = self.stage.forward
        others = {name for name, owner in cut.owners.items() if owner != index}
        places = [name for name, x in module.named_modules(remove_duplicate=False) if x is network]
        self._elsewhere = {f"{place}.{name}" for place in places for name in others}
        self._emptied = {weights for name, weights in network.named_parameters() if name in others}
        for tensor in self._emptied:
            tensor.data = tensor.new_empty([0] * max(1, tensor.ndim))

    def _group(self, rows: Tensor, backend: str | None = None) -> dist.ProcessGroup:
        own, _ = dist.new_subgroups_by_enumeration(rows.tolist(), self.timeout(), backend)
        assert isinstance(own, dist.ProcessGroup)
        return own

    def backward(self, closure_loss: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        require(
            not closure_loss.requires_grad,
            "In a pipeline, all of the loss must come from the network's output, as through "
            "outputs_to_train.",
        )
        return closure_loss

    def average_gradients(self, weight: float) -> None:
        """Average this stage's gradients over the replicas, and multiply them by `weight`."""
        assert self.lightning_module is not None
        own = [x for x in self.lightning_module.parameters() if x not in self._emptied]
        replicas = self.peers.size()
        if replicas > 1:
            # A layer that is skipped at random may have a gradient in only some replicas.
            used = torch.tensor([int(x.grad is not None) for x in own], device=self.root_device)
            dist.all_reduce(used, group=self.peers)
            for weights, count in zip(own, used.tolist(), strict=True):
                if count and weights.grad is None:
                    weights.grad = torch.zeros_like(weights)
        gradients = [x.grad for x in own if x.grad is not None]
        if replicas > 1:
            for work in [dist.all_reduce(x, group=self.peers, async_op=True) for x in gradients]:
                work.wait()
        for gradient in gradients if weight != replicas else ():
            gradient.mul_(weight / replicas)

    def norm_over_stages(self, norm: Tensor) -> Tensor:
        """Return the norm of every stage's gradients, given that of this one's."""
        assert self.stage is not None
        squares = norm.to(self.root_device, torch.float64).square()
        dist.all_reduce(squares, group=self.stage.group)
        return squares.sqrt().float()

    def whole(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Complete, on rank 0, tensors that are named as the module's. Every rank must call it."""
        own = {name: x for name, x in tensors.items() if name not in self._elsewhere}
        return tensors | self._joined(own)

    def lightning_module_state_dict(self) -> dict[str, Any]:
        state = super().lightning_module_state_dict()
        state.update(self.whole(state))  # in place, which keeps torch's record of layers' versions
        return state

    def optimizer_state(self, optimizer: Optimizer) -> dict[str, Any]:
        saved = optimizer.state_dict()
        state = self._joined(self._own_state(optimizer, saved["state"]))
        return {**saved, "state": dict(sorted(state.items()))}

    def load_model_state_dict(self, checkpoint: Mapping[str, Any], strict: bool = True) -> None:
        assert self.lightning_module is not None
        weights = copy.copy(checkpoint["state_dict"])
        for name, current in self.lightning_module.state_dict().items():
            if name in self._elsewhere and name in weights:
                weights[name] = current
        self.lightning_module.load_state_dict(weights, strict=strict)

    def load_optimizer_state_dict(self, checkpoint: Mapping[str, Any]) -> None:
        for optimizer, saved in zip(self.optimizers, checkpoint["optimizer_states"], strict=True):
            optimizer.load_state_dict(saved | {"state": self._own_state(optimizer, saved["state"])})

    def _own_state(self, optimizer: Optimizer, state: dict[int, Any]) -> dict[int, Any]:
        parameters = [x for group in optimizer.param_groups for x in group["params"]]
        return {index: x for index, x in state.items() if parameters[index] not in self._emptied}

    def _joined(self, own: dict[Key, Any]) -> dict[Key, Any]:
        """Return the first replica's entries on rank 0, by way of host memory."""
        if self.stage is None or self.global_rank >= self.stages:
            return own
        shares: list[Any] | None = [None] * self.stages if self.is_global_zero else None
        on_host = apply_to_collection(own, Tensor, Tensor.cpu)
        dist.gather_object(on_host, shares, dst=0, group=self.stage.host_group)
        return {key: x for share in reversed(shares or [own]) for key, x in share.items()}


def _require_count(count: int | None, name: str) -> None:
    """The constructor cannot check this: the parser would bury its error under one of its own."""
    require(count is None or count >= 1, f"--trainer.strategy.{name} must be at least 1.")
