"""What is scored on a split: directions, pivots and round trips."""

from collections.abc import Mapping, Sequence

import numpy as np

from leyden.datamodules.base import EvaluationSet
from leyden.tasks.nmt.batches import Direction, Route, TextPairs, TextRoute


def evaluation_sets(
    ways: Sequence[Direction | Route],
    parallel: Mapping[str, list[str]],
    monolingual: Mapping[str, list[str]],
    size: int,
) -> list[EvaluationSet]:
    """Return batches for each direction and route that the lines at hand can score."""
    sets = []
    for way in ways:
        texts = {**parallel, **monolingual} if way.source == way.target else parallel
        if way.source in texts and way.target in texts:
            sets.append(_in_batches(way, texts[way.source], texts[way.target], size))
    return sets


def _in_batches(
    way: Direction | Route, sources: list[str], references: list[str], size: int
) -> EvaluationSet:
    def batch(lines: list[int]) -> TextPairs | TextRoute:
        sides = [sources[i] for i in lines], [references[i] for i in lines]
        return (
            TextRoute(way, lines, *sides)
            if isinstance(way, Route)
            else TextPairs(way, lines, *sides)
        )

    order = np.argsort([len(line) for line in sources], kind="stable").tolist()
    starts = range(0, len(order), size)
    return EvaluationSet([batch(order[i : i + size]) for i in starts], batch([]))
