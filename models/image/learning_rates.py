"""Learning rates: the optimizer's parameter groups, and the schedule."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from leyden.config.schedule import Decay, Position, RateSchedule
from leyden.errors import UserError, require
from leyden.models.image import surgery


def parameter_groups(
    network: nn.Module,
    others: Sequence[nn.Parameter],
    head_lr: float | None,
    filter_lr: float | None,
) -> list[dict[str, Any]]:
    """Return the optimizer's groups: the hidden filters and matrices, the head, and the rest.

    Args:
        others: Weights outside the network, which join the rest.
    """
    head = {weights for layer in surgery.head_of(network) for weights in layer.parameters()}
    hidden = {x.weight for x in network.modules() if isinstance(x, nn.Conv2d | nn.Linear)} - head
    trained = [weights for weights in (*network.parameters(), *others) if weights.requires_grad]
    return [
        {"params": [x for x in trained if x in chosen], "orthogonal": chosen is hidden}
        | ({} if rate is None else {"lr": rate})
        for chosen, rate in (
            (hidden, filter_lr),
            (head, head_lr),
            ({*trained} - hidden - head, None),
        )
    ]


@dataclass(frozen=True)
class ScheduleConfig:
    """A schedule whose points may be in epochs, the length of which is known only in a run."""

    warmup: int | str
    decay: Decay
    milestones: Sequence[int | str]
    factor: float

    def __post_init__(self) -> None:
        require(self.factor > 0, "--model.milestone_factor must be above 0.")
        self.schedule(1, 1)

    def schedule(self, per_epoch: int, scale: float) -> RateSchedule:
        warmup = _position(self.warmup, per_epoch, "--model.warmup")
        points = tuple(_position(x, per_epoch, "--model.milestones") for x in self.milestones)
        return RateSchedule(warmup, self.decay, milestones=points, factor=self.factor, scale=scale)


def _position(spec: int | str, per_epoch: int, option: str) -> Position:
    if found := re.fullmatch(r"\s*([0-9]+(?:\.[0-9]+)?)\s*epochs?\s*", str(spec)):
        return Position(math.ceil(float(found[1]) * per_epoch), relative=False)
    try:
        return Position.parse(spec, option)
    except UserError as error:
        raise UserError(f"{error} Epochs are written like `30 epochs`.") from None
