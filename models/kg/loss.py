"""A training batch's scores, and the sampled softmax over them."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.kg.negatives import Negatives
from leyden.models.kg.neighbourhoods import Neighbours, NeighbourSampler
from leyden.models.kg.network import Network
from leyden.tasks.kg.triples import Queries

# Beside e^0 this adds nothing, and lower powers would be denormal numbers, which are slow.
_NEGLIGIBLE = -50.0


class NegativeScores(NamedTuple):
    """How each query scores the wrong answers that it is trained against.

    Attributes:
        scores: [queries, negatives].
        log_expected: The log of how often each is expected in a shared sample, [negatives], or 0.
        ignored: The scores to leave out, such as the target's own: [queries, negatives].
    """

    scores: Tensor
    log_expected: Tensor | int
    ignored: Tensor


class Outputs(NamedTuple):
    """What the loss terms share.

    Attributes:
        source: The source's vector h, after any attention: [queries, dim].
        relation: The relation's vector: [queries, dim].
        query: What the scorer makes of those two, to compare with answers: [queries, dim].
        neighbours: What was attended to, with an entry for each kind: the graph's, and mentions.
        attention: The weights of each kind: [items]. `neighbours[k].bags.row` gives their queries.
        target: The true answer's vector: [queries, dim].
        target_score: Its score: [queries].
    """

    source: Tensor
    relation: Tensor
    query: Tensor
    neighbours: list[Neighbours]
    attention: list[Tensor]
    target: Tensor
    target_score: Tensor
    negatives: NegativeScores


def score_batch(
    network: Network, sampler: NeighbourSampler, negatives: Negatives, batch: Queries
) -> Outputs:
    """Encode each query without sight of its own edge, then score its target and its negatives."""
    neighbours = sampler.sample(*batch) if network.encoder else []
    encoded = network(batch.source, batch.relation, neighbours)
    target = network.candidates(batch.target, batch.relation, sampler, batch.source)
    target_score = network.scoring.against_own(encoded.query, target)
    wrong = _score_negatives(network, sampler, negatives, batch, encoded.query)
    return Outputs(**encoded._asdict(), target=target, target_score=target_score, negatives=wrong)


def _score_negatives(
    network: Network, sampler: NeighbourSampler, negatives: Negatives, batch: Queries, query: Tensor
) -> NegativeScores:
    source, relation, target = batch
    graph = sampler.graph
    if negatives.are_all(graph.entities):
        every = torch.arange(graph.entities, device=target.device)
        return NegativeScores(network.scores(query, relation, sampler), 0, target[:, None] == every)
    if negatives.kind == "shared":
        sample, log_expected = negatives.shared(graph)  # [negatives]
        scores = network.scores(query, relation, sampler, sample)
        return NegativeScores(scores, log_expected, target[:, None] == sample)
    sample, real = negatives.own(graph, source, relation)  # [queries, negatives]
    asked = relation.repeat_interleave(sample.shape[1])
    vectors = network.candidates(sample.flatten(), asked, sampler).unflatten(0, sample.shape)
    return NegativeScores(network.scoring.against_own(query[:, None], vectors), 0, ~real)


class SampledSoftmax(nn.Module):
    """Mean cross-entropy of a softmax over each target and its negatives.

    With `log_expected` taken off their scores, a sample's sum estimates the full softmax's. This
    is a module so that `--trainer.compile` can fuse it.
    """

    def forward(self, target_score: Tensor, negatives: NegativeScores) -> Tensor:
        # -log(e^t / (e^t + sum e^n)) = -log sigmoid(t - log sum e^n)
        return -F.logsigmoid(target_score - masked_logsumexp(*negatives)).mean()


def masked_logsumexp(scores: Tensor, shift: Tensor | int, ignored: Tensor) -> Tensor:
    """Return each row's `logsumexp` of `scores - shift`, without the ignored entries."""
    return _MaskedLogSumExp.apply(scores, shift, ignored)


class _MaskedLogSumExp(torch.autograd.Function):
    """Takes one exponential for both the forward and the backward pass."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, shift: Tensor | int, ignored: Tensor) -> Tensor:
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32)) - shift
        # Finite, so that a query with no negative has a loss of zero.
        highest = scores.masked_fill_(ignored, torch.finfo(scores.dtype).min).amax(1)
        # In place, since each further matrix of this size overflows a CPU's cache.
        shares = scores.sub_(highest[:, None]).clamp_(min=_NEGLIGIBLE).exp_()
        total = shares.sum(1)
        ctx.save_for_backward(shares, total)
        return highest + total.log()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        shares, total = ctx.saved_tensors
        return shares.mul_((upstream / total)[:, None]), None, None
