"""The learning rate of a run in which a window tagger trains first, and then the parser."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from leyden.config.schedule import Position, RateSchedule


@dataclass(frozen=True)
class PhaseSchedule(RateSchedule):
    """Gives each phase a warm-up and a decay of its own.

    Attributes:
        tagger_steps: The length of the first.
        stairs: For the tagger and the parser, the steps between falls of the rate by `factor`.
    """

    tagger_steps: Position = Position(0, relative=False)  # noqa: RUF009 (it is frozen)
    stairs: tuple[int | None, int | None] = (None, None)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Return the schedule that a `DependencyParser`'s settings ask for."""
        tagger, stairs = given["tagger"], given["lr_decay_steps"]
        tagger_steps = 0 if given["encoder"] == "bilstm" else tagger["steps"]
        return cls(
            Position.parse(given["warmup"], "--model.warmup"),
            given["lr_decay"],
            factor=given["lr_decay_factor"],
            tagger_steps=Position.parse(tagger_steps, "--model.tagger.steps"),
            stairs=(tagger["lr_decay_steps"] or stairs, stairs),
        )

    def first_parser_step(self, total: int | None) -> int:
        return round(self.tagger_steps.step(total))

    def at(self, step: int, total: int | None) -> float:
        start = self.first_parser_step(total)
        stair = self.stairs[step >= start]
        if step < start:
            total = start
        else:
            step, total = step - start, None if total is None else total - start
        return super().at(step, total) * self.factor ** (step // stair if stair else 0)
