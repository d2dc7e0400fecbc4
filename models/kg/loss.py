"""The training objective."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.kg.negatives import Negatives
from leyden.models.kg.neighbourhoods import Neighbourhoods
from leyden.models.kg.network import Network
from leyden.models.kg.scoring import RotatE
from leyden.tasks.kg.triples import Queries


@dataclass(frozen=True)
class Objective:
    """Softmax cross-entropy over a target and its negatives, and two optional terms.

    Attributes:
        n3: Include the N3 norm of the three vectors.
        relation_prediction: Include predicting the relation from the two entities, as in Chen et
            al. 2021.
    """

    negatives: Negatives
    n3: bool
    relation_prediction: bool

    def terms(self, network: Network, around: Neighbourhoods, batch: Queries) -> dict[str, Tensor]:
        """Return each term's unweighted mean over a batch."""
        source, relation, target = batch
        scoring = network.scoring
        neighbours = around.around(source, relation, target) if network.encoder else []
        encoded = network.encode(source, relation, neighbours)
        answer = network.candidates(target, relation, around, source)
        right = scoring.against_own(encoded.query, answer)
        wrong = self._wrong_total(network, around, batch, encoded.query)
        terms = {"ranking": -F.logsigmoid(right - wrong).mean()}
        if self.n3:
            # A rotation has no size to penalise.
            sized = [] if isinstance(scoring, RotatE) else [encoded.relation]
            cubes = [scoring.cubed(each) for each in (encoded.source, answer, *sized)]
            terms["n3"] = torch.stack(cubes).sum() / len(source)
        if self.relation_prediction:
            # Not the encoded source, which has been told the relation.
            ends = network.entities(source), network.entities(target)
            logits = scoring.relations_between(*ends, network.relations.directed())
            terms["relation_prediction"] = F.cross_entropy(logits, relation)
        return terms

    def _wrong_total(
        self, network: Network, around: Neighbourhoods, batch: Queries, query: Tensor
    ) -> Tensor:
        """Return the log of the sum of each query's exponentiated scores for its negatives."""
        source, relation, target = batch
        graph = around.graph
        if self.negatives.are_all(graph.entities):
            scores = network.scores(query, relation, around)
            every = torch.arange(graph.entities, device=target.device)
            return _LogTotal.apply(scores, 0, target[:, None] == every)
        if self.negatives.kind == "shared":
            sample, log_expected = self.negatives.shared(graph)
            scores = network.scores(query, relation, around, sample)
            # With the correction, the sample's sum estimates the full softmax's.
            return _LogTotal.apply(scores, log_expected, target[:, None] == sample)
        sample, real = self.negatives.own(graph, source, relation)
        asked = relation.repeat_interleave(sample.shape[1])
        vectors = network.candidates(sample.flatten(), asked, around).unflatten(0, sample.shape)
        return _LogTotal.apply(network.scoring.against_own(query[:, None], vectors), 0, ~real)


class _LogTotal(torch.autograd.Function):
    """Each row's `logsumexp` of `scores - shift`, less what is hidden, with one softmax in all."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, shift: Tensor | int, hidden: Tensor) -> Tensor:
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32)) - shift
        # Finite, so that a query with no negative has a loss of zero.
        shares = scores.masked_fill_(hidden, torch.finfo(scores.dtype).min).softmax(1)
        ctx.save_for_backward(shares)
        return scores.amax(1) - shares.amax(1).log()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0] * upstream[:, None], None, None
