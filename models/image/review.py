"""What features tell about the data: labels that may be wrong, and pictures that are repeated."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from leyden.models.image import likelihood

# The least cosine between the standardised features of two near-duplicates.
_ALIKE = 0.85
# Among more pictures than this, neighbours are sought in a random projection of the features.
_SEARCHED_EXACTLY, _PROJECTED, _AT_ONCE = 5000, 128, 512


class Review(NamedTuple):
    """Pictures are numbered through the training ones and then the validation ones.

    Attributes:
        suspects: A picture, a class, the probability that the picture's label is right about that
            class, and the class that the picture is taken for. The least likely comes first.
        duplicates: A picture, an earlier one, and their similarity. The closest come first.
        left_out: Training pictures that are not learnt, as they repeat held-out ones.
        overlap: Validation pictures that have a near-duplicate which the model does learn.
    """

    suspects: list[tuple[int, int, float, int]]
    duplicates: list[tuple[int, int, float]]
    left_out: list[int]
    overlap: int

    def summary(self) -> str:
        parts = [
            f"labels to look over, in suspects.csv: {len(self.suspects):,}",
            f"near-duplicates, in duplicates.csv: {len(self.duplicates):,}",
        ]
        if self.left_out:
            parts.append(f"left out, as they repeat validation pictures: {len(self.left_out):,}")
        if self.overlap:
            parts.append(f"validation pictures that repeat learnt ones: {self.overlap:,}")
        return "; ".join(parts)


def suspects(logits: Tensor, labels: Tensor, judged: Tensor) -> list[tuple[int, int, float, int]]:
    """Rank the labels that are contradicted, by self-confidence (Northcutt et al. 2021).

    Args:
        logits: Each from a head that did not learn from that picture.
        judged: False where that head knew no other picture of the class.
    """
    found, best = likelihood.probabilities(logits, labels.ndim == 2), logits.argmax(1)
    if labels.ndim == 2:
        own, classes = torch.where(labels.bool(), found, 1 - found).min(1)
        wrong = own < 0.5
    else:
        own, classes, wrong = found.gather(1, labels[:, None])[:, 0], labels, best != labels
    rows = own.argsort(stable=True)
    rows = rows[(wrong & judged)[rows]]
    columns = (rows, classes[rows], own[rows], best[rows])
    return list(zip(*(column.tolist() for column in columns), strict=True))


def duplicates(features: Tensor) -> list[tuple[int, int, float]]:
    """Pair each picture with the most similar one before it, if they are nearly the same."""
    deviation, centre = torch.std_mean(features, 0)

    def directions(rows: Tensor) -> Tensor:
        return F.normalize((features[rows] - centre) / deviation.clamp(min=1e-6))

    blocks = torch.arange(len(features)).split(_AT_ONCE)
    if len(features) <= _SEARCHED_EXACTLY:
        points = torch.cat([*map(directions, blocks)])
    else:
        axes = torch.randn(len(centre), _PROJECTED, generator=torch.Generator().manual_seed(0))
        points = torch.cat([F.normalize(directions(rows) @ axes) for rows in blocks])
    found: list[tuple[int, int, float]] = []
    for rows in blocks:
        start, end = int(rows[0]), int(rows[-1]) + 1
        cosines = points[rows] @ points[:end].T
        cosines[:, start:].masked_fill_(rows[:, None] <= rows, -2)
        nearest = cosines.argmax(1)
        alike = (directions(rows) * directions(nearest)).sum(1)
        kept = (alike >= _ALIKE) & (nearest < rows)
        found += zip(*(x[kept].tolist() for x in (rows, nearest, alike)), strict=True)
    return sorted(found, key=lambda pair: -pair[2])


def scenes(copy_groups: list[int], pairs: list[tuple[int, int, float]], count: int) -> Tensor:
    """Number `count` pictures, so that those joined by any chain of near-duplicates are equal.

    Args:
        copy_groups: Equal for copies, among the first pictures.
    """
    firsts: dict[int, int] = {}
    links = [(row, firsts.setdefault(group, row)) for row, group in enumerate(copy_groups)]
    ends = np.array(links + [pair[:2] for pair in pairs]).T
    graph = coo_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(count, count))
    return torch.from_numpy(connected_components(graph, directed=False)[1]).long()


def spare(rows: Tensor, labels: Tensor) -> Tensor:
    """Narrow a mask to the classes that would keep half their pictures without those rows.

    Where most of a class looks alike, that likeness is what there is to learn.
    """
    marks = labels.bool() if labels.ndim == 2 else F.one_hot(labels).bool()
    needed = 2 * marks[rows].sum(0) > marks.sum(0)
    return rows & ~marks[:, needed].any(1)
