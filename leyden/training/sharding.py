"""Splitting a network over the ranks with FSDP, and putting its tensors together again."""

from collections.abc import Iterable
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule, fully_shard, register_fsdp_forward_method
from torch.distributed.tensor import DTensor, distribute_tensor


def shard(
    module: pl.LightningModule,
    network: nn.Module,
    blocks: Iterable[nn.Module],
    entries: Iterable[str] = (),
) -> None:
    """Shard `network` if the strategy asks for it. Call this from `configure_model`.

    Each block's weights are gathered only while it runs. Train through `network(...)`, or through
    the methods named in `entries`, which must not call one another. Weights outside the blocks
    stay whole from the first such call until the backward pass.
    """
    mesh = module.device_mesh
    if mesh is not None and not isinstance(network, FSDPModule):
        for layer in network.modules():
            if isinstance(layer, nn.RNNBase):
                # For cuDNN, this moves the weights out of the buffers that FSDP gathers into,
                # and the layer would run on its first weights for ever.
                vars(layer)["flatten_parameters"] = _leave_weights_in_place
        for part in (*blocks, network):
            fully_shard(part, mesh=mesh["data_parallel"], reshard_after_forward=part is not network)
        for name in entries:
            register_fsdp_forward_method(network, name)


def _leave_weights_in_place() -> None:
    pass


def is_sharded(network: nn.Module) -> bool:
    return isinstance(network, FSDPModule)


def reshard(module: nn.Module) -> None:
    """Drop gathered weights, which would hide a change to the shards from the next forward."""
    for part in module.modules():
        if isinstance(part, FSDPModule):
            part.reshard()


def local(tensor: Tensor) -> Tensor:
    """Return this rank's part of a tensor, which is all of one that is not sharded."""
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def gathered(tensor: Tensor) -> Tensor:
    """Return all of a tensor, on its device. Every rank must call it."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def gathered_weights(network: nn.Module) -> dict[str, Tensor]:
    """Return all of a network's `state_dict`, on its device. Every rank must call it."""
    return {name: gathered(tensor) for name, tensor in network.state_dict().items()}


def whole(values: Any, keep: bool = True) -> Any:
    """Return `values` with each sharded tensor gathered onto the CPU. Every rank must call it.

    Ranks that pass `keep=False` take part without holding the result.
    """

    def gather(tensor: DTensor) -> Tensor:
        full = gathered(tensor)
        return full.cpu() if keep else torch.empty(0)

    return apply_to_collection(values, DTensor, gather)


def placed_like(full: Tensor, model: Tensor) -> Tensor:
    """Return a whole tensor on the device of `model`, and sharded as it is."""
    full = full.to(model.device)
    if not isinstance(model, DTensor):
        return full
    return distribute_tensor(full, model.device_mesh, model.placements, src_data_rank=None)
