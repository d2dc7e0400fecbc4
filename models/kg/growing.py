"""Starting from the weights of a model that knew fewer entities and relations."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from leyden.models.kg.names import Names

_WITH_UNKNOWN = "network.entities.weight"  # its last row stands for any unknown source


class Growth:
    """New names are numbered after the old, so every table keeps its rows and gains some."""

    def __init__(self, before: Mapping[str, Any], now: Names) -> None:
        old = Names(before)
        entities, relations = (
            now.entity_count - old.entity_count,
            len(now.relations) - len(old.relations),
        )
        self._more_rows = {entities, relations, 2 * relations} - {0}

    def weights(
        self, saved: Mapping[str, Tensor], fresh: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """Return the saved weights, with fresh rows for new names, and any model that is new."""
        had = {name.partition(".")[0] for name in saved}
        new = {"network", "path_network"} - had
        added = {name: x for name, x in fresh.items() if name.partition(".")[0] in new}
        return added | {x: self.rows(x, old, fresh.get(x, old)) for x, old in saved.items()}

    def accumulators(
        self, checkpoint: Mapping[str, Any], tables: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """Return the saved sums of row Adagrad, whose first step would otherwise wreck a vector.

        A new row starts from the old rows' least, so that it learns as quickly as any did.
        """
        optimizers = checkpoint.get("optimizer_states")  # which an export lacks
        state = optimizers[0]["state"] if optimizers else {}
        found: dict[str, Tensor] = {}
        for at, (name, table) in enumerate(tables.items()):
            if (sums := state.get(at, {}).get("sum")) is not None:
                sums = self.rows(name, sums, sums.min().expand(len(table), 1))
                found |= {name: sums} if sums.shape == (len(table), 1) else {}
        return found

    def rows(self, name: str, old: Tensor, fresh: Tensor) -> Tensor:
        """Return `old` as it is if anything but new names explains a difference in size."""
        if not old.ndim or old.shape[1:] != fresh.shape[1:]:
            return old
        if len(fresh) - len(old) not in self._more_rows:
            return old
        kept = len(old) - (name == _WITH_UNKNOWN)
        new = fresh[kept : kept + len(fresh) - len(old)].to(old)
        return torch.cat([old[:kept], new, old[kept:]])
