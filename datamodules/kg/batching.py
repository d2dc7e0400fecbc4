"""Batches of queries: shuffled for training, and with their true answers for ranking."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from leyden.datamodules.stream import ShuffledRows
from leyden.seeding import derive_seed
from leyden.tasks.kg import triples
from leyden.tasks.kg.triples import Queries, RankedQueries

# Each takes some 100 bytes while its batch is ranked, and one query about a hub has very many.
_MOST_ANSWERS = 2**20


class TrainingQueries:
    """Both queries of every fact, once an epoch.

    Args:
        old: Facts that a fine-tuned model has learnt, and would forget if it never saw them again.
        replay: The share of a batch that they take, or more if the others cannot fill the rest.
            Where they are a smaller share of all the facts, they are simply added to the others.
    """

    def __init__(
        self,
        facts: Tensor,
        batch_size: int,
        seed: int,
        old: Tensor | None = None,
        replay: float = 0,
    ) -> None:
        self.seed, self.replayed = seed, None
        if old is not None and len(old) and replay:
            new = min(max(1, round(batch_size * (1 - replay))), 2 * len(facts))
            if len(old) <= replay * (len(old) + len(facts)) or new == batch_size:
                facts = torch.cat([facts, old])
            else:
                rest, own = batch_size - new, derive_seed(seed, "replay")
                self.replayed = ShuffledRows(triples.both_ways(old), batch_size=rest, seed=own)
                batch_size = new
        self.rows = ShuffledRows(triples.both_ways(facts), batch_size=batch_size, seed=seed)
        self.per_epoch = self.rows.per_epoch

    def __getitem__(self, number: int) -> Queries:
        (rows,) = self.rows[number]
        if self.replayed is not None:  # mixed, since the path model may take only the first rows
            rows = torch.cat([rows, *self.replayed[number]])
            random = torch.Generator().manual_seed(derive_seed(self.seed, "mixing", number))
            rows = rows[torch.randperm(len(rows), generator=random)]
        return Queries(*rows.long().T.contiguous())


class RankingBatches(Sequence[RankedQueries]):
    """Both queries of every fact, in order of relation, so that a batch has few relations.

    Args:
        facts: Those to rank.
        true: Every true triple, in any number of parts that may overlap.
        entities: The number of candidates.
        claims: True and false facts, which are dealt out among the batches.
    """

    def __init__(
        self,
        facts: Tensor,
        true: list[Tensor],
        entities: int,
        batch_size: int,
        note: str,
        claims: Tensor | None = None,
        has_false_facts: bool = False,
    ) -> None:
        self.claims, self.has_false_facts = claims, has_false_facts
        self.entities, self.note = entities, note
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
        keys = self._key(self.queries)
        self._first = torch.searchsorted(self._known, keys)
        self._sizes = torch.searchsorted(self._known, keys + entities) - self._first
        self._bounds = _bounds(self._sizes, batch_size)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < len(self):
            raise IndexError(index)
        claims = None if self.claims is None else self.claims[index :: len(self)]
        return self._batch(slice(*self._bounds[index : index + 2]), claims)

    def empty(self) -> RankedQueries:
        return self._batch(slice(0), None)

    def _batch(self, rows: slice, claims: Tensor | None) -> RankedQueries:
        first, sizes = self._first[rows], self._sizes[rows]
        row = torch.repeat_interleave(sizes)
        at = torch.arange(len(row)) + (first - sizes.cumsum(0) + sizes)[row]
        source, relation, target = self.queries[rows].T.contiguous()
        return RankedQueries(
            source,
            relation,
            target,
            known_row=row,
            known_entity=self._known[at] % self.entities,
            entities=self.entities,
            place=self.place[rows],
            note=self.note,
            split_size=len(self.queries),
            claims=claims,
            has_false_facts=self.has_false_facts,
        )

    def _key(self, directed: Tensor) -> Tensor:
        """Return a number for each source and relation, to which an answer can be added."""
        return (directed[:, 0].long() * self._labels + directed[:, 1]) * self.entities


def _bounds(answers: Tensor, batch_size: int) -> list[int]:
    """Return where each batch starts and the last ends. Many answers make a batch shorter."""
    bounds, totals = [0], answers.cumsum(0)
    while (start := bounds[-1]) < len(answers):
        room = totals[start] - answers[start] + _MOST_ANSWERS
        fitting = int(torch.searchsorted(totals, room, right=True))
        bounds.append(max(start + 1, min(start + batch_size, fitting)))
    return bounds
