"""Scorers. Each turns a source and a relation into a query, to compare with entities.

Complex numbers are stored as (real, imaginary) pairs along the last axis.
"""

from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.errors import UserError

ScoringName = Literal["distmult", "complex", "rotate"]
# Keeps the slope of a root finite at zero.
_TINY = 1e-12


class Scorer(nn.Module):
    """How likely a fact is, given the vectors of its source, relation and target.

    A subclass needs only `query`, whose dot product with a target is then the score. To compare
    the two in another way, override both `against_all` and `against_own`. Assign it to
    `network.scoring` in `build_network`, and any weights of its own are trained, sharded and saved.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Done here, so that a subclass's weights are registered whether its `__init__` calls
        # `super().__init__()` first, last or never.
        scorer = super().__new__(cls)
        nn.Module.__init__(scorer)
        return scorer

    def __init__(self) -> None:
        """Do nothing: `nn.Module.__init__` would forget the weights that are already set."""

    def query(self, source: Tensor, relation: Tensor) -> Tensor:
        """Combine two [..., dim] vectors into the one that candidates are compared with."""
        raise NotImplementedError

    def against_all(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Score [queries, dim] against [candidates, dim], giving [queries, candidates]."""
        return F.linear(queries, candidates)

    def against_own(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Score vectors one against one, along the last axis. The other axes broadcast."""
        return (queries * candidates).sum(-1)

    def forward(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """The network calls `against_all` through this, which can be compiled and hooked."""
        return self.against_all(queries, candidates)

    def reverse(self, relation: Tensor) -> Tensor:
        """Return the vector that scores a fact the same when it is asked from its tail."""
        raise UserError(
            f"{type(self).__name__} cannot reverse a relation. Give --model.graph inverse, or "
            "define its method `reverse`."
        )

    def relations_between(self, source: Tensor, target: Tensor, relations: Tensor) -> Tensor:
        """Score every relation as the link of each pair: [pairs, relations].

        This builds [pairs, relations, dim]. Most scorers can override it with a matrix product.
        """
        queries = self.query(*torch.broadcast_tensors(source[:, None], relations))
        return self.against_own(queries, target[:, None])

    def n3(self, source: Tensor, relation: Tensor, target: Tensor) -> Tensor:
        """Return the N3 norm of Lacroix et al. 2018, summed over the facts."""
        return torch.stack([self.cubed(each) for each in (source, target, relation)]).sum()

    def cubed(self, vectors: Tensor) -> Tensor:
        """Return the sum of the entries' cubed magnitudes."""
        return _SumOfCubes.apply(vectors, vectors.detach().abs())


class DistMult(Scorer):
    """Yang et al. 2015: the sum of the three vectors' elementwise product."""

    def query(self, source: Tensor, relation: Tensor) -> Tensor:
        return source * relation

    def reverse(self, relation: Tensor) -> Tensor:
        return relation

    def relations_between(self, source: Tensor, target: Tensor, relations: Tensor) -> Tensor:
        # The three factors commute, so the relation can take the candidate's place.
        return F.linear(self.query(target, self.reverse(source)), relations)


class ComplEx(DistMult):
    """Trouillon et al. 2016: the same over complex numbers, with the target conjugated."""

    def query(self, source: Tensor, relation: Tensor) -> Tensor:
        product = _complex(source) * _complex(relation)
        return torch.view_as_real(product).flatten(-2).to(source.dtype)

    def reverse(self, relation: Tensor) -> Tensor:
        real, imaginary = _pairs(relation).unbind(-1)
        return torch.stack([real, -imaginary], -1).flatten(-2)

    def cubed(self, vectors: Tensor) -> Tensor:
        vectors = _widened(vectors)
        magnitudes = _squared_magnitudes(vectors.detach()).sqrt_()
        # Each number's magnitude, once for each of its two parts.
        twice = torch.view_as_real(torch.complex(magnitudes, magnitudes)).flatten(-2)
        return _SumOfCubes.apply(vectors, twice)


class RotatE(ComplEx):
    """Sun et al. 2019: a relation turns the source, and nearer targets score higher.

    The distance is Euclidean, not a sum of magnitudes, so that it is a matrix product too.
    """

    def query(self, source: Tensor, relation: Tensor) -> Tensor:
        return super().query(source, _turns(relation))

    def against_all(self, queries: Tensor, candidates: Tensor) -> Tensor:
        # Half precision would lose the small difference between these large terms.
        with torch.autocast(queries.device.type, enabled=False):
            queries, candidates = _widened(queries), _widened(candidates)
            lengths = torch.linalg.vector_norm(candidates, dim=1).square()
            squares = torch.addmm(lengths, queries, candidates.T, alpha=-2)
            return _negated_root(squares + queries.square().sum(1, keepdim=True))

    def against_own(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return _negated_root(_widened(queries - candidates).square().sum(-1))

    def relations_between(self, source: Tensor, target: Tensor, relations: Tensor) -> Tensor:
        source, target = _widened(source), _widened(target)
        lengths = (source.square() + target.square()).sum(1, keepdim=True)
        products = F.linear(
            super().query(target, self.reverse(source)), _widened(_turns(relations))
        )
        return _negated_root(lengths - 2 * products)

    def n3(self, source: Tensor, relation: Tensor, target: Tensor) -> Tensor:
        """A rotation has no size to penalise."""
        return torch.stack([self.cubed(source), self.cubed(target)]).sum()


SCORERS: dict[ScoringName, type[Scorer]] = {
    "distmult": DistMult,
    "complex": ComplEx,
    "rotate": RotatE,
}


class _SumOfCubes(torch.autograd.Function):
    """The sum of |x|^3, whose gradient 3 |x| x takes autograd nine passes, and this one."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, magnitudes: Tensor) -> Tensor:
        scaled = vectors * magnitudes
        ctx.save_for_backward(scaled)
        return (scaled * vectors).sum()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * (3 * upstream), None


def _widened(vectors: Tensor) -> Tensor:
    return vectors if vectors.dtype == torch.float64 else vectors.float()


def _pairs(vectors: Tensor) -> Tensor:
    return vectors.unflatten(-1, (-1, 2))


def _complex(vectors: Tensor) -> Tensor:
    return torch.view_as_complex(_pairs(_widened(vectors).contiguous()))


def _squared_magnitudes(vectors: Tensor) -> Tensor:
    real, imaginary = _pairs(_widened(vectors).square()).unbind(-1)
    return real + imaginary + _TINY


def _turns(relation: Tensor) -> Tensor:
    return (_pairs(relation) * _squared_magnitudes(relation).rsqrt()[..., None]).flatten(-2)


def _negated_root(squares: Tensor) -> Tensor:
    return -squares.clamp(min=_TINY).sqrt()
