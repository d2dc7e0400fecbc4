"""How a task states its training step: loss terms, their weights, and what they train."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from torch import Tensor

from leyden.config.schedule import Schedule

# From a batch, and the outputs of the forward pass over it, to one number.
Loss = Callable[[Any, Any], Tensor]


@dataclass(frozen=True)
class Term:
    """One weighted loss. It is not computed while its weight is 0.

    Attributes:
        name: Its unweighted value is logged as `train/loss/<name>`.
        loss: Returns a mean over the batch, unless `per` is given.
        weight: A number, or a schedule over the steps.
        per: For a loss that returns a sum, counts what it sums over, such as a batch's tokens.
            The sum is divided by that count over all accumulated batches.
        logged: False leaves out its own curve; it still counts in `train/loss`.
    """

    name: str
    loss: Loss
    weight: float | Schedule = 1.0
    _: KW_ONLY
    per: Callable[[Any], int] | None = None
    logged: bool = True


@dataclass(frozen=True)
class Objective:
    """One update: a forward pass over a batch, and the terms whose weighted sum is minimised.

    Attributes:
        forward: From the batch to the outputs that the terms share.
        optimizers: The names of those that take the step; by default all.
        name: Tells a step's objectives apart. With accumulation, the batches of each name are
            held back, and the last objective of that name is applied to them all.
        size: The batch's weight in a mean over accumulated batches, such as its examples.
        counts: The work in the batch. Each is logged as `train/<name>_per_second`.
        measure: From the batch and the outputs to numbers that are only logged, each as
            `train/<name>`. It runs without gradients.
        then: Runs after the optimizers have stepped.
    """

    batch: Any
    forward: Callable[[Any], Any]
    terms: Sequence[Term]
    _: KW_ONLY
    optimizers: Sequence[str] | None = None
    name: str = ""
    size: int = 1
    counts: Mapping[str, int | Tensor] = field(default_factory=dict)
    measure: Callable[[Any, Any], Mapping[str, Tensor]] | None = None
    then: Callable[[], None] | None = None
