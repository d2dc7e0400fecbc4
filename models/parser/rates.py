"""The learning rate of a run in which a window tagger trains first, and then the parser."""

from dataclasses import dataclass

from leyden.config.schedule import Position, RateSchedule


@dataclass(frozen=True)
class Phases(RateSchedule):
    """Gives each phase a warm-up and a decay of its own.

    Attributes:
        tagger_steps: The length of the first.
        stairs: For the tagger and the parser, the steps between falls of the rate by `factor`.
    """

    tagger_steps: Position = Position(0, relative=False)  # noqa: RUF009 (it is frozen)
    stairs: tuple[int | None, int | None] = (None, None)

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
