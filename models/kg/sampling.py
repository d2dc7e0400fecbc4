"""Drawing without replacement from many lists at once.

A list's draw depends on its own key alone, so it is the same in any batch and on any device.
"""

import torch
from torch import Tensor

from leyden.models.kg.bags import Bags
from leyden.seeding import mixed


def random_keys(like: Tensor) -> Tensor:
    """Return a fresh key for each of some queries."""
    return torch.randint(2**62, like.shape, device=like.device)


def draw(
    sizes: Tensor, limit: int | None, keys: Tensor, padded: bool = False
) -> tuple[Bags, Tensor]:
    """Pick up to `limit` distinct places in each list, every place being equally likely.

    The list is turned by a random amount and cut into `limit` slices, which give one place each.
    If `padded`, every bag has `limit` items, and the padding's places mean nothing.
    """
    taken = sizes if limit is None else sizes.clamp(max=limit)
    bags = Bags(taken, limit if padded else None)
    slot = bags.slot()
    if limit is None:
        return bags, slot
    size, count = (each.clamp(min=1)[bags.row] for each in (sizes, taken))
    start, end = slot * size // count, (slot + 1) * size // count
    turn = torch.where(sizes > limit, mixed(keys, -1) % sizes.clamp(min=1), 0)
    return bags, (start + mixed(keys[bags.row], slot) % (end - start) + turn[bags.row]) % size
