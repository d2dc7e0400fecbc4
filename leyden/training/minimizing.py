"""Turning a step's objectives into updates, and into the numbers that callbacks log."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor
from torch.optim import Optimizer

from leyden.training import clock, pipeline
from leyden.training.objectives import Objective
from leyden.training.updates import ManualUpdates


def accumulated(window: Sequence[Sequence[Objective]]) -> Iterator[list[Objective]]:
    """Yield each of the last step's objectives, after those of earlier steps that match it."""
    groups: dict[tuple[str, int], list[Objective]] = defaultdict(list)
    keys: list[tuple[str, int]] = []
    for objectives in window:
        seen, keys = Counter[str](), []
        for objective in objectives:
            keys.append((objective.name, seen[objective.name]))
            groups[keys[-1]].append(objective)
            seen[objective.name] += 1
    return (groups[key] for key in keys)


class Update:
    """One optimizer step, on the batches of one objective.

    Attributes:
        losses: Once it has run, each logged term's unweighted value.
        means: Likewise, what the objective measured.
    """

    def __init__(self, module: pl.LightningModule, group: Sequence[Objective]) -> None:
        self.module, self.group, self.objective = module, group, group[-1]
        weights = ((x, clock.scheduled(x.weight, module.trainer)) for x in self.objective.terms)
        self.terms = [(term, weight) for term, weight in weights if weight]
        self._size = sum(each.size for each in group)
        self._totals = [x.per and sum(x.per(each.batch) for each in group) for x, _ in self.terms]
        self.losses: dict[str, Any] = defaultdict(int)
        self.means: dict[str, Any] = defaultdict(int)

    def run(self, updates: ManualUpdates, optimizers: Sequence[Optimizer] | None) -> Tensor:
        """Take the step, and return the weighted sum of the terms."""
        losses = [partial(self._loss, x.batch, x.size / self._size) for x in self.group]
        total = updates.step(self.module, losses, optimizers=optimizers)
        if self.objective.then is not None:
            self.objective.then()
        return total

    def _loss(self, batch: Any, share: float) -> Tensor:
        with pipeline.training_on(self.module, partial(self._loss_of_rows, batch, share)):
            outputs = self.objective.forward(batch)
        values = self._values(batch, outputs, share)
        for (term, _), value in zip(self.terms, values, strict=True):
            if term.logged:
                self.losses[term.name] += value.detach()
        if self.objective.measure is not None:
            with torch.no_grad():
                for name, value in self.objective.measure(batch, outputs).items():
                    self.means[name] += _times(share, value)
        return self._weighted_sum(values)

    def _loss_of_rows(
        self, batch: Any, share: float, outputs: Tensor, rows: Tensor, parts: int
    ) -> Tensor:
        """A pipeline takes the gradient of each of its micro-batches by itself."""
        part = apply_to_collection(batch, Tensor, lambda values: values[rows])
        return self._weighted_sum(self._values(part, outputs, share / parts))

    def _values(self, batch: Any, outputs: Any, share: float) -> list[Tensor]:
        values = (term.loss(batch, outputs) for term, _ in self.terms)
        return [
            _times(share, value) if total is None else value / total
            for value, total in zip(values, self._totals, strict=True)
        ]

    def _weighted_sum(self, values: list[Tensor]) -> Tensor:
        weighted = [_times(w, x) for (_, w), x in zip(self.terms, values, strict=True)]
        return weighted[0] if len(weighted) == 1 else torch.stack(weighted).sum()


def mean_by_name(rows: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Average each number over the updates that have it."""
    by_name = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            by_name[name].append(value)
    return {name: x[0] if len(x) == 1 else torch.stack(x).mean() for name, x in by_name.items()}


def _times(factor: float, value: Tensor) -> Tensor:
    return value if factor == 1 else factor * value
