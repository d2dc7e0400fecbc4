"""Held-out triples that the training graph may give away."""

from typing import NamedTuple

import torch
from torch import Tensor

from leyden.tasks.kg import triples


class Overlap(NamedTuple):
    """How many held-out triples join a pair that training links. Each is counted once.

    Attributes:
        repeated: Those that are in training themselves.
        mirrored: Those with a training fact from their tail to their head, under any relation.
        parallel: Those with one from their head to their tail, under another relation.
    """

    repeated: int
    mirrored: int
    parallel: int

    @classmethod
    def between(cls, facts: Tensor, training: Tensor) -> "Overlap":
        repeated = triples.among(facts, training)
        mirrored = _joined(facts.flip(1), training) & ~repeated
        parallel = _joined(facts, training) & ~repeated & ~mirrored
        return cls(*(int(kind.sum()) for kind in (repeated, mirrored, parallel)))

    def remarks(self) -> list[tuple[int, str]]:
        """Return each count that is not zero, with what to say of those triples."""
        said = (
            "are also in training",
            "have a mirror in training, a fact from their tail to their head",
            "join the same head and tail as a training fact of another relation",
        )
        return [(count, words) for count, words in zip(self, said, strict=True) if count]


def linked(facts: Tensor, others: Tensor) -> Tensor:
    """Return which triples join two entities that one of the others joins, either way round."""
    return _joined(facts, others) | _joined(facts.flip(1), others)


def _joined(facts: Tensor, others: Tensor) -> Tensor:
    others = others[torch.isin(others[:, 0], facts[:, 0])]
    return torch.isin(*(x[:, 0].long() << 32 | x[:, 2] for x in (facts, others)))
