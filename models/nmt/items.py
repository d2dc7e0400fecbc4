"""A test's lines as items to resample. All directions of one line are drawn together."""

from collections.abc import Mapping

import numpy as np
from sacrebleu.metrics import BLEU

from leyden.models.nmt.scores import Score
from leyden.statistics.items import Example, Items, Statistics
from leyden.tasks.nmt.batches import Direction, Route

Scored = tuple[list[Example], dict[str, Score]]


def of_ways(scored: Mapping[Direction | Route, Scored]) -> list[Items]:
    """Return the directions' lines, and apart from them those of any round trips."""
    directions = {str(way): x for way, x in scored.items() if isinstance(way, Direction)}
    round_trips = {
        str(way): (examples, {"round_trip": scores["round_trip"]})
        for way, (examples, scores) in scored.items()
        if "round_trip" in scores
    }
    kinds = {"lines": directions, "round trips": round_trips}
    return [
        _together(unit, dict(sorted(ways.items())))
        for unit, ways in kinds.items()
        if len({len(examples) for examples, _ in ways.values()}) == 1
    ]


def _together(unit: str, ways: dict[str, Scored]) -> Items:
    lines, scores = zip(*ways.values(), strict=True)
    examples = [
        Example(*map("\n".join, zip(*each, strict=True))) for each in zip(*lines, strict=True)
    ]
    statistics = {}
    for name, first in scores[0].items():
        counts = np.stack([each[name].counts for each in scores], 1)
        whole = Statistics("bleu" if isinstance(first.metric, BLEU) else "chrf", counts)
        statistics[name] = whole
        for at, way in enumerate(ways):
            statistics[f"{name}/{way}"] = whole._replace(values=counts[:, at : at + 1])
    return Items(unit, examples, statistics)
