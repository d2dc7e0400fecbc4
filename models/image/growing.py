"""Fitting saved weights to a network with more classes, or with pictures of another size."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from leyden.models.image import surgery


def grown(network: nn.Module, saved: Mapping[str, Tensor], classes: int) -> dict[str, Tensor]:
    """Return the weights of a network of fewer `classes`, with rows for those that follow them.

    A new class starts as the mean of the old ones, so the network first answers as it did.
    """
    head = surgery.head_of(network)
    starts = tuple(f"{name}." for name, layer in network.named_modules() if layer in head)
    weights = dict(saved)
    for name, own in network.state_dict().items():
        old = weights.get(name)
        if old is not None and name.startswith(starts) and own.ndim and len(old) == classes:
            added = old.mean(0, keepdim=True).repeat_interleave(max(0, len(own) - classes), 0)
            weights[name] = torch.cat([old, added])
    return with_positions(grids_of(network), weights)


def grids_of(network: nn.Module) -> dict[str, tuple[list[int], int]]:
    """Return the grid of patches, and the tokens before it, of each of timm's position tables."""
    return {
        f"{name}.pos_embed".lstrip("."): (
            list(layer.patch_embed.grid_size),
            layer.pos_embed.shape[1] - layer.patch_embed.num_patches,
        )
        for name, layer in network.named_modules()
        if surgery.is_vit(layer) and layer.pos_embed is not None
    }


def with_positions(
    grids: Mapping[str, tuple[list[int], int]], weights: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Interpolate position tables to those grids, as timm does for the weights that it fetches."""
    found = dict(weights)
    for name in grids.keys() & found.keys():
        from timm.layers import resample_abs_pos_embed

        grid, before = grids[name]
        if ((found[name].shape[1] - before) ** 0.5).is_integer():
            found[name] = resample_abs_pos_embed(found[name], grid, num_prefix_tokens=before)
    return found
