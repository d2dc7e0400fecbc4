"""The wrong answers that a target is trained against."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from leyden.errors import require
from leyden.models.kg.graph import Graph
from leyden.models.kg.sampling import draw, random_keys


@dataclass(frozen=True)
class Negatives:
    """What the softmax runs over beside the target.

    Attributes:
        kind: shared draws one sample for a batch; own draws one for each query, leaving out its
            training answers; all is the full softmax.
        count: The size of a sample. A graph with no more entities than a shared sample is
            trained on the full softmax.
        by_degree: The share of a shared sample that is drawn by degree, not uniformly.
    """

    kind: Literal["shared", "own", "all"] = "shared"
    count: int = 1024
    by_degree: float = 0.5

    def __post_init__(self) -> None:
        require(self.count >= 1, "--model.negatives.count must be at least 1.")
        require(0 <= self.by_degree <= 1, "--model.negatives.by_degree must be from 0 to 1.")

    def are_all(self, entities: int) -> bool:
        return self.kind == "all" or (self.kind == "shared" and self.count >= entities)

    def shared(self, graph: Graph) -> tuple[Tensor, Tensor]:
        """Return a sample, and the log of how often each of its entities is expected in one."""
        device, facts = graph.triples.device, len(graph.triples)
        popular = round(self.count * self.by_degree)
        ends = torch.randint(2 * facts, (popular,), device=device)
        uniform = torch.randint(graph.entities, (self.count - popular,), device=device)
        sample = torch.cat([graph.triples[ends // 2, ends % 2 * 2].long(), uniform])
        expected = graph.degrees[sample] * (popular / (2 * facts)) + len(uniform) / graph.entities
        return sample, expected.log()

    def own(self, graph: Graph, source: Tensor, relation: Tensor) -> tuple[Tensor, Tensor]:
        """Return [queries, count] distinct entities that are not answers, and which are real."""
        size = graph.entities
        # A hub is asked about many times in a batch, and its answers are listed only once.
        asked, same = (source * graph.labels + relation).unique(return_inverse=True)
        answers, answer = graph.answers(asked // graph.labels, asked % graph.labels)
        bags, place = draw(size - answers.offsets.diff()[same], self.count, random_keys(source))
        row = same[bags.row]
        # The k-th entity that is no answer is k, plus the answers with at most k others below.
        below = answers.row * (size + 1) + answer - answers.slot()
        passed = torch.searchsorted(below, row * (size + 1) + place, right=True)
        sample = source.new_full((len(source), min(self.count, size)), -1)
        sample[bags.row, bags.slot()] = place + passed - answers.offsets[row]
        return sample.clamp(min=0), sample >= 0
