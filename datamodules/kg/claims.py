"""True and false facts side by side, to calibrate a model's probabilities on and to score them."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.seeding import derive_seed
from leyden.tasks.kg import triples

_MOST_CORRUPTED = 250
_LIKELY_DRAWS, _UNIFORM_DRAWS = 6, 3


def labelled(true: Tensor, false: Tensor) -> Tensor:
    """Return `RankedQueries.claims`."""
    rows = torch.cat([F.pad(true, (0, 1), value=1), F.pad(false, (0, 1))]).long()
    return torch.cat([rows, torch.arange(len(rows))[:, None]], 1)


def with_corrupted(
    facts: Tensor, training: Tensor, true: Sequence[Tensor], entities: int
) -> Tensor:
    """Return some of the facts as claims, each beside a copy with a wrong head or tail.

    The wrong end is that of another fact of the same relation, so that it is of a plausible kind.
    Where those are all true, it is any entity.
    """
    random = torch.Generator().manual_seed(derive_seed("false facts"))
    facts = facts[torch.randperm(len(facts), generator=random)[:_MOST_CORRUPTED]]
    if not len(facts):
        return labelled(facts, facts)
    relations, order = training[:, 1].sort(stable=True)
    first, last = (
        torch.searchsorted(relations, facts[:, 1:2].contiguous(), right=x) for x in (False, True)
    )
    draws = torch.rand(len(facts), _LIKELY_DRAWS, generator=random, dtype=torch.float64)
    others = order[(first + (draws * (last - first)).long()).clamp(max=len(order) - 1)]
    end = torch.arange(len(facts))[:, None] % 2 * 2
    uniform = torch.randint(entities, (len(facts), _UNIFORM_DRAWS), generator=random)
    wrong = torch.cat([training[others, end], uniform.to(training.dtype)], 1)
    tried = torch.where(torch.arange(3) == end[..., None], wrong[..., None], facts[:, None])
    is_true = torch.stack([triples.among(tried.flatten(0, 1), part) for part in true]).any(0)
    usable = ~is_true.view(wrong.shape) & (tried[..., 0] != tried[..., 2])
    found = usable.any(1)
    return labelled(facts[found], tried[found, usable[found].int().argmax(1)])
