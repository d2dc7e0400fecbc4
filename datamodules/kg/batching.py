"""Batches of queries: shuffled for training, and with their true answers for ranking."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from leyden.datamodules.stream import ShuffledRows
from leyden.tasks.kg import triples
from leyden.tasks.kg.triples import Queries, RankedQueries


class TrainingQueries:
    """Both queries of every fact, once an epoch."""

    def __init__(self, facts: Tensor, batch_size: int, seed: int) -> None:
        self.rows = ShuffledRows(triples.both_ways(facts), batch_size=batch_size, seed=seed)
        self.per_epoch = self.rows.per_epoch

    def __getitem__(self, number: int) -> Queries:
        return Queries(*self.rows[number][0].long().T.contiguous())


class RankingBatches(Sequence[RankedQueries]):
    """Both queries of every fact, in order of relation, so that a batch has few relations.

    Args:
        facts: Those to rank.
        true: Every true triple, in any number of parts that may overlap.
        entities: The number of candidates.
    """

    def __init__(
        self, facts: Tensor, true: list[Tensor], entities: int, batch_size: int, note: str
    ) -> None:
        self.entities, self.batch_size, self.note = entities, batch_size, note
        queries = triples.both_ways(facts).long()
        self.place = queries[:, 1].argsort(stable=True)
        self.queries = queries[self.place]
        self._labels = 2 * max(int(part[:, 1].max()) + 1 for part in true if len(part))
        triples.require_packable(entities, self._labels, entities)
        asked = self._key(self.queries).unique()
        known = []
        for part in (triples.both_ways(part) for part in true):
            keys = self._key(part)
            wanted = asked[torch.searchsorted(asked, keys).clamp(max=len(asked) - 1)] == keys
            known.append(keys[wanted] + part[wanted, 2])
        self._known = torch.cat(known).unique()

    def __len__(self) -> int:
        return -(-len(self.queries) // self.batch_size)

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < len(self):
            raise IndexError(index)
        return self._batch(slice(index * self.batch_size, (index + 1) * self.batch_size))

    def empty(self) -> RankedQueries:
        return self._batch(slice(0))

    def _batch(self, rows: slice) -> RankedQueries:
        queries = self.queries[rows]
        keys = self._key(queries)
        first = torch.searchsorted(self._known, keys)
        sizes = torch.searchsorted(self._known, keys + self.entities) - first
        row = torch.repeat_interleave(sizes)
        at = torch.arange(len(row)) + (first - sizes.cumsum(0) + sizes)[row]
        source, relation, target = queries.T.contiguous()
        known = self._known[at] % self.entities
        return RankedQueries(
            source, relation, target, row, known, self.entities, self.place[rows], self.note
        )

    def _key(self, directed: Tensor) -> Tensor:
        """Return a number for each source and relation, to which an answer can be added."""
        return (directed[:, 0].long() * self._labels + directed[:, 1]) * self.entities
