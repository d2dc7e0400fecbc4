"""FSDP: the strategy behind `--trainer.strategy sharded`."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import pytorch_lightning as pl
from lightning_fabric.plugins.collectives.torch_collective import default_pg_timeout
from pytorch_lightning.strategies import ModelParallelStrategy, Strategy
from pytorch_lightning.utilities.model_helpers import is_overridden
from torch import Tensor
from torch.optim import Optimizer

from leyden.errors import require
from leyden.training import sharding
from leyden.training.internals import strategies


class ShardedStrategy(ModelParallelStrategy):
    """Splits weights, gradients and optimizer state over the ranks, on GPUs or CPUs.

    Checkpoints are the same single files as any other strategy's. Lightning's own are folders,
    or cannot be resumed until every layer has had a gradient.

    Args:
        process_group_backend: torch.distributed's backend; by default the device's.
        timeout: How long a rank waits for the others.
    """

    def __init__(
        self, process_group_backend: str | None = None, timeout: timedelta | None = None
    ) -> None:
        super().__init__(
            tensor_parallel_size=1,
            save_distributed_checkpoint=False,
            process_group_backend=process_group_backend,
            timeout=timeout or default_pg_timeout,
        )

    def connect(self, model: pl.LightningModule) -> None:
        require(
            is_overridden("configure_model", model),
            f"--trainer.strategy sharded needs {type(model).__name__} to define configure_model, "
            "and there to call leyden.training.sharding.shard.",
        )
        super().connect(model)

    def setup_environment(self) -> None:
        strategies.shard_over_every_rank(self)
        super().setup_environment()

    def setup(self, trainer: pl.Trainer) -> None:
        for name, parameter in trainer.lightning_module.named_parameters():
            require(  # nothing would average its gradient, so the ranks would drift apart
                not parameter.requires_grad or sharding.local(parameter) is not parameter,
                f"--trainer.strategy sharded: {name} is outside what configure_model shards.",
            )
        super().setup(trainer)

    @property
    def restore_checkpoint_after_setup(self) -> bool:
        return False

    @property
    def lightning_restore_optimizer(self) -> bool:
        return True

    def lightning_module_state_dict(self) -> dict[str, Any]:
        assert self.lightning_module is not None
        return sharding.whole(self.lightning_module.state_dict(), keep=self.is_global_zero)

    def optimizer_state(self, optimizer: Optimizer) -> dict[str, Any]:
        return sharding.whole(optimizer.state_dict(), keep=self.is_global_zero)

    def load_model_state_dict(self, checkpoint: Mapping[str, Any], strict: bool = True) -> None:
        assert self.lightning_module is not None
        current = self.lightning_module.state_dict()
        weights = {
            name: _placed(saved, current.get(name))
            for name, saved in checkpoint["state_dict"].items()
        }
        self.lightning_module.load_state_dict(weights, strict=strict)

    def load_optimizer_state_dict(self, checkpoint: Mapping[str, Any]) -> None:
        for optimizer, saved in zip(self.optimizers, checkpoint["optimizer_states"], strict=True):
            parameters = [p for group in optimizer.param_groups for p in group["params"]]
            state = {
                index: {key: _placed(value, parameters[index]) for key, value in values.items()}
                for index, values in saved["state"].items()
            }
            optimizer.load_state_dict({**saved, "state": state})

    def save_checkpoint(
        self, checkpoint: dict[str, Any], filepath: Any, storage_options: Any = None
    ) -> None:
        Strategy.save_checkpoint(self, checkpoint, filepath, storage_options)

    def load_checkpoint(self, checkpoint_path: Any, weights_only: bool | None = None) -> Any:
        return Strategy.load_checkpoint(self, checkpoint_path, weights_only)


def _placed(saved: Any, model: Any) -> Any:
    if not isinstance(saved, Tensor) or not isinstance(model, Tensor):
        return saved
    for_each_row = (*model.shape[:1], *[1] * (model.ndim - 1))  # as some optimizers' state is
    alike = saved.shape in (model.shape, for_each_row)
    return sharding.placed_like(saved, model) if alike else saved
