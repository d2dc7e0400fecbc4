"""A test's items without their text, in an order that pairs them with another run's."""

import hashlib
import json
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from leyden.statistics import bootstrap, formulas
from leyden.statistics.items import Items, Statistics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tally:
    """Items sorted by their identities, so that neither a file's order nor batching matters.

    Attributes:
        checksum: The SHA-256 of those identities, which is that of the data as it was scored.
        places: Each row's place among the task's examples.
        statistics: By the metric's whole name.
    """

    unit: str
    checksum: str
    places: np.ndarray
    statistics: dict[str, Statistics]

    @classmethod
    def of(cls, items: Items, scores: Mapping[str, float]) -> "Tally":
        """Keep the statistics of the scores that were logged, if they do give those scores."""
        known = items.identities or [f"{x.input}\n{x.reference}" for x in items.examples]
        places = np.array(sorted(range(len(known)), key=known.__getitem__))
        checksum = hashlib.sha256(json.dumps(sorted(known)).encode()).hexdigest()
        kept = {}
        for metric, own in items.statistics.items():
            if (name := f"test/{metric}") not in scores:
                continue
            if len(own.values) == len(places) and _gives(own, scores[name]):
                kept[name] = own._replace(values=own.values[places])
            else:
                log.warning("%s gets no interval: its %s give another score.", name, items.unit)
        return cls(items.unit, checksum, places, kept)

    def intervals(self) -> dict[str, float]:
        """Return `<metric>/low` and `<metric>/high`."""
        found = bootstrap.intervals(self.statistics).items() if self.statistics else ()
        return {
            f"{name}/{end}": bound
            for name, bounds in found
            for end, bound in zip(("low", "high"), bounds, strict=True)
        }


def _gives(statistics: Statistics, logged: float) -> bool:
    return math.isclose(formulas.score(statistics), logged, rel_tol=1e-4, abs_tol=1e-6)  # float32
