"""Hyperband stopping, by W&B's rule.

Optuna's pruner of that name deals trials into brackets by a hash, so the same file would stop
other trials here than on W&B's server.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from leyden.errors import require
from leyden.sweeps.section import Section

_LAST_BAND = 10**9


@dataclass(frozen=True)
class Hyperband:
    """Stops a trial that is not among the best `1 / eta` at the last band that it has reached.

    Attributes:
        bands: Numbers of times that the metric has been logged, in rising order.
        strict: Judge a trial's value at the band, not its best so far.
    """

    bands: list[int]
    eta: float
    strict: bool

    @classmethod
    def read(cls, section: Section) -> "Hyperband":
        section.allow("type", "min_iter", "max_iter", "s", "eta", "strict")
        section.choice("type", ["hyperband"])
        eta = section.number("eta", 3, above=1)
        rising = "min_iter" in section
        require(
            rising != ("max_iter" in section or "s" in section),
            f"{section.name} takes either min_iter, or max_iter and s.",
        )
        band: float = min(section.count("min_iter" if rising else "max_iter"), _LAST_BAND)
        bands = set()
        for _ in range(100 if rising else min(section.count("s"), 100)):
            if not rising:
                band /= eta
            if 1 <= band <= _LAST_BAND:
                bands.add(int(band))
                band *= eta if rising else 1
        require(bands, f"{section.path('max_iter')} is below eta, so no trial would be stopped.")
        return cls(sorted(bands), eta, section.boolean("strict", True))

    def at_bands(self, history: Sequence[float]) -> dict[int, float]:
        """Return a trial's values at the bands that it has reached."""
        return {band: history[band - 1] for band in self.bands if band <= len(history)}

    def stops(
        self, history: Sequence[float], others: Iterable[Mapping[int, float]], sign: int
    ) -> bool:
        """Judge a trial against the others' `at_bands`. Lower is better once times `sign`."""
        own = self.at_bands(history)
        if not own:
            return False
        band = max(own)
        values = sorted(sign * each[band] for each in (own, *others) if band in each)
        judged = sign * own[band] if self.strict else min(sign * value for value in history)
        return judged > values[int(1 / self.eta * len(values))]
