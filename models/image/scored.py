"""The logits of one pass over a split, kept until a temperature is known for them."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from leyden import ranks
from leyden.errors import LeydenError
from leyden.tasks.image.batches import EvaluationBatch


class Scored(NamedTuple):
    """An `EvaluationBatch` on the CPU, with logits in place of its pixels, and how long it took."""

    number: int
    logits: Tensor
    labels: Tensor
    names: list[str]
    identities: Sequence[int | str]
    seconds: float
    checksums: list[str]


class Pass:
    """This rank's scored batches."""

    def __init__(self, classes: list[str]) -> None:
        self.classes, self.scored, self._mark = classes, list[Scored](), time.perf_counter()

    def add(self, batch: EvaluationBatch, logits: Tensor) -> None:
        logits, labels = (
            logits.cpu(),
            batch.labels.cpu().clone(),
        )  # a view is sent with all it views
        before, self._mark = self._mark, time.perf_counter()
        about = batch.names, batch.identities(), self._mark - before, batch.checksums or batch.names
        self.scored.append(Scored(batch.number, logits, labels, *about))

    def require_finite(self) -> None:
        """Every rank must call it, as it must the methods below."""
        if not all(ranks.gather(all(x.logits.isfinite().all() for x in self.scored))):
            raise LeydenError("Some scores are not finite, so no class can be chosen.")

    def gathered(self) -> list[Scored]:
        """Return every rank's batches, in the split's order."""
        self.require_finite()
        return ranks.gather_in_order((each.number, each) for each in self.scored)

    def joined(self) -> tuple[Tensor, Tensor]:
        """Return the whole split's logits and labels."""
        batches = self.gathered()
        return torch.cat([x.logits for x in batches]), torch.cat([x.labels for x in batches])
