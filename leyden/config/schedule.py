"""Values that are pure functions of the count of batches trained on."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from leyden.errors import UserError, require

Decay = Literal["linear", "cosine", "inverse_sqrt", "none"]
# Marks an optimizer's group of parameters whose learning rate a `RateSchedule` leaves alone.
OWN_RATE = "own_rate"


@dataclass(frozen=True)
class Position:
    """A point in a run: a number of steps, or a share of the run such as `5%`."""

    amount: float
    relative: bool

    @classmethod
    def parse(cls, spec: int | str, name: str) -> "Position":
        text = str(spec).strip()
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = math.nan
        relative = text.endswith("%")
        require(
            0 <= amount < math.inf and (relative or amount.is_integer()),
            f"{name}: {text!r} is neither a whole number of steps nor a share of the run like 5%.",
        )
        return cls(amount / 100 if relative else amount, relative)

    def step(self, total: int | None) -> float:
        if not self.relative:
            return self.amount
        return self.amount * _known(total)


class Schedule:
    """A number, or `step:value` points such as `0:1,100000:0.1,300000:0` or `0:1,50%:0`.

    The value is linear between points, and constant before the first and after the last.
    """

    def __init__(self, spec: float | str, name: str = "schedule") -> None:
        self.name = name
        text = str(spec)
        self.points: list[tuple[Position, float]] = []
        for point in text.split(",") if ":" in text else [f"0:{text}"]:
            position, _, number = point.partition(":")
            try:
                value = float(number)
            except ValueError:
                value = math.nan
            require(
                math.isfinite(value),
                f"{name}: {text!r} is neither a number nor points like 0:1,1000:0.1,50%:0.",
            )
            self.points.append((Position.parse(position, name), value))
        for relative in (True, False):
            self._require_rising([at.amount for at, _ in self.points if at.relative == relative])

    def at(self, step: int, total: int | None = None) -> float:
        """Return the value for the batch that follows `step` batches, in a run of `total`."""
        points = [(position.step(total), value) for position, value in self.points]
        self._require_rising([at for at, _ in points])
        if step <= points[0][0]:
            return points[0][1]
        for (start, before), (end, after) in pairwise(points):
            if step < end:
                return before + (after - before) * (step - start) / (end - start)
        return points[-1][1]

    def _require_rising(self, steps: list[float]) -> None:
        require(
            all(earlier < later for earlier, later in pairwise(steps)),
            f"{self.name}: each point must come at a later step than the one before it.",
        )


@dataclass(frozen=True)
class RateSchedule:
    """The share of the peak learning rate: a linear warm-up, the peak until `held`, a decay.

    Attributes:
        milestones: From each of these on, the rate is multiplied by `factor` once more.
        scale: Multiplies the rate throughout.
    """

    warmup: Position
    decay: Decay
    held: Position = field(default_factory=lambda: Position(0, relative=False))
    milestones: tuple[Position, ...] = ()
    factor: float = 0.1
    scale: float = 1.0

    def at(self, step: int, total: int | None) -> float:
        """Return the share for the batch that follows `step` batches, in a run of `total`."""
        passed = sum(step >= milestone.step(total) for milestone in self.milestones)
        return self.scale * self.factor**passed * self._curve(step, total)

    def _curve(self, step: int, total: int | None) -> float:
        warmup = self.warmup.step(total)
        if step + 1 <= warmup:
            return (step + 1) / warmup
        if self.decay == "none":
            return 1.0
        start = max(warmup, self.held.step(total))
        if self.decay == "inverse_sqrt":
            return min(1.0, math.sqrt(max(start, 1) / (step + 1)))
        if step < self.held.step(total):
            return 1.0
        left = min(1.0, max(0.0, (_known(total) - step) / max(_known(total) - start, 1)))
        return left if self.decay == "linear" else (1 - math.cos(math.pi * left)) / 2


def _known(total: int | None) -> int:
    if total is None:
        raise UserError(
            "A schedule stretches to the length of the run, which is not set. "
            "Give --trainer.max_steps or --trainer.max_epochs."
        )
    return total
