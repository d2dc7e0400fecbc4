"""A test's facts as items to resample. A triple's two queries are drawn together."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leyden.models.kg.metrics import HITS_AT
from leyden.statistics.items import Example, Items, Statistics, ratio


class Answered(NamedTuple):
    """A query, its target's rank, and its best candidate if that was looked for."""

    source: int
    relation: int
    target: int
    rank: float
    best: int | None

    @property
    def asks_for_head(self) -> bool:
        return bool(self.relation % 2)

    @property
    def fact(self) -> tuple[int, int, int]:
        ends = (self.target, self.source) if self.asks_for_head else (self.source, self.target)
        return ends[0], self.relation // 2, ends[1]


def of_triples(queries: Sequence[Answered], entities: list[str], relations: list[str]) -> Items:
    """Return an item for each distinct triple."""
    by_fact: dict[tuple[int, int, int], list[Answered]] = defaultdict(list)
    for query in queries:
        by_fact[query.fact].append(query)

    def answer(query: Answered) -> str:
        best = "" if query.best is None else f" {entities[query.best]}"
        return f"{'head' if query.asks_for_head else 'tail'}:{best} (rank {query.rank:g})"

    examples = [
        Example(_spelt(fact, entities, relations), "", "\n".join(map(answer, own)))
        for fact, own in by_fact.items()
    ]
    sizes = [len(own) for own in by_fact.values()]
    ranks = np.array([query.rank for own in by_fact.values() for query in own])
    values = {"mrr": 1 / ranks, **{f"hits@{k}": ranks <= k for k in HITS_AT}, "mean_rank": ranks}
    item = np.repeat(np.arange(len(sizes)), sizes)
    statistics = {name: ratio(np.bincount(item, x), sizes) for name, x in values.items()}
    return Items("triples", examples, statistics)


def of_facts(
    judged: Sequence[tuple[list[int], bool, float]], entities: list[str], relations: list[str]
) -> Items:
    """Return an item for each true or false fact, given its log odds."""
    examples = [
        Example(_spelt(fact, entities, relations), str(is_true).lower(), str(odds > 0).lower())
        for fact, is_true, odds in judged
    ]
    values = np.array([(odds, is_true) for _, is_true, odds in judged])
    right = (values[:, 0] > 0) == values[:, 1]
    return Items("facts", examples, {"accuracy": ratio(right), "auc": Statistics("auc", values)})


def _spelt(fact: Sequence[int], entities: list[str], relations: list[str]) -> str:
    head, relation, tail = fact
    return f"{entities[head]}\t{relations[relation]}\t{entities[tail]}"
