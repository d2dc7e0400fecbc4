"""Settings that Lightning's strategies keep to themselves."""

from datetime import timedelta

from pytorch_lightning.strategies import DDPStrategy, ModelParallelStrategy, Strategy
from pytorch_lightning.strategies.launchers import (
    _MultiProcessingLauncher,
    _SubprocessScriptLauncher,
)
from torch import nn


class UnwrappedDDP(DDPStrategy):
    """DDP's processes and groups, around a module that exchanges its gradients itself."""

    def _setup_model(self, model: nn.Module) -> nn.Module:  # type: ignore[override]
        return model

    def timeout(self) -> timedelta | None:
        return self._timeout


def shard_over_every_rank(strategy: ModelParallelStrategy) -> None:
    strategy._data_parallel_size = strategy.num_nodes * strategy.num_processes


def only_shards(strategy: str | Strategy) -> bool:
    """Whether this is Lightning's own strategy for FSDP2, with no tensor parallelism."""
    return type(strategy) is ModelParallelStrategy and strategy._tensor_parallel_size in ("auto", 1)


def has_checkpoint_io(strategy: Strategy) -> bool:
    return strategy._checkpoint_io is not None


def find_unused_parameters(strategy: DDPStrategy) -> None:
    """Turn that option of DDP on, unless the user has decided otherwise."""
    if not strategy._ddp_kwargs.get("static_graph"):
        strategy._ddp_kwargs.setdefault("find_unused_parameters", True)


def spawns_ranks(strategy: Strategy) -> bool:
    return isinstance(strategy.launcher, _MultiProcessingLauncher)


def reruns_the_script(strategy: Strategy) -> bool:
    """Whether the other ranks are started by repeating this process's command."""
    return isinstance(strategy.launcher, _SubprocessScriptLauncher)
