"""An axis: its range, its round ticks, and where a value falls on it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

_TICKS = 4
_LOGARITHMIC_FROM = 30


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]
    logarithmic: bool = False

    @classmethod
    def over(
        cls, values: Collection[float], may_be_log: bool = False, whole: bool = False
    ) -> "Axis":
        """Return an axis that holds the values. With `whole`, no tick is a fraction."""
        low, high = min(values), max(values)
        if may_be_log and low > 0 and high / low >= _LOGARITHMIC_FROM:
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            parts = (1, 3) if high / low < 1000 else (1,)
            ticks = [x for p in powers for k in parts if low <= (x := k * 10.0**p) <= high]
            ticks = ticks[:: math.ceil(len(ticks) / (_TICKS + 2))]
            return cls(low, high, {x: _label(x, x) for x in ticks}, logarithmic=True)
        if high - low <= 1e-9 * abs(high):
            margin = abs(high) / 2 or 1
            low, high = low - margin if low else 0, high + margin
        ideal_gap = (high - low) / _TICKS
        power = 10.0 ** math.floor(math.log10(ideal_gap))
        gap = min((k * power for k in (1, 2, 5, 10)), key=lambda x: abs(math.log(x / ideal_gap)))
        gap = max(gap, 1) if whole else gap
        counts = range(math.ceil(low / gap - 1e-9), math.floor(high / gap + 1e-9) + 1)
        return cls(low, high, {n * gap: _label(n * gap, gap) for n in counts})

    def fraction(self, value: float) -> float:
        """Return how far along a value is, from 0 to 1."""
        if self.logarithmic:
            return math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def _label(value: float, gap: float) -> str:
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if unit <= abs(value) < 1000 * unit and gap >= unit / 2:
            return f"{value / unit:.10g}{suffix}"
    return f"{value:.10g}".replace("e-0", "e-").replace("e+0", "e")
