"""Gathering, over one pass, what a `Calibration` is fitted to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from leyden import ranks
from leyden.models.kg import calibration, facts
from leyden.models.kg.metrics import filtered_ranks
from leyden.models.kg.ranking import Ranker, Scored
from leyden.tasks.kg.triples import Queries, RankedQueries

_QUERIES, _ANSWERS_EACH = 1000, 10


class AnswerSample:
    """The best answers of about `_QUERIES` queries, spread over the split, and which are right."""

    def __init__(self, ranker: Ranker, path_weights: Sequence[float]) -> None:
        self.ranker, self.path_weights = ranker, path_weights
        self._answers: dict[float, list[tuple[int, Any]]] = defaultdict(list)
        self._vectors: list[tuple[int, Any]] = []

    def add(self, batch: RankedQueries, part: Scored) -> None:
        """Call it before the part is ranked, which may overwrite its scores."""
        ranker, chosen = self.ranker, torch.zeros_like(batch.place, dtype=torch.bool)
        chosen[part.rows] = batch.place[part.rows] % max(1, -(-batch.split_size // _QUERIES)) == 0
        if not chosen.any():
            return
        queries, places = Queries(*(x[chosen] for x in batch[:3])), batch.place[chosen].tolist()
        mine = chosen[batch.known_row]
        row, known = (chosen.cumsum(0) - 1)[batch.known_row[mine]], batch.known_entity[mine]
        scores = part.scores.of(chosen[part.rows])
        others = (known != queries.target[row]) & (known < ranker.graph.entities)
        for weight in self.path_weights:
            mixed = scores.mixed(weight).float()
            mixed[row[others], known[others]] = -torch.inf
            best = mixed.topk(min(_ANSWERS_EACH, mixed.shape[1]))
            odds = calibration.share_odds(best.values, mixed.logsumexp(1, keepdim=True))
            pairs = torch.stack([odds, best.indices == queries.target[:, None]], 2)
            self._answers[weight] += zip(places, pairs.tolist(), strict=True)
        network = ranker.network
        if network is not None and (network.encoder or ranker.paths):
            alone = network.scores_of_vectors(*ranker.seen(queries)[:2])
            found = filtered_ranks(alone, queries.target, row, known, batch.entities)
            self._vectors += zip(places, (1 / found).tolist(), strict=True)

    def fitted(self) -> dict[float, list[float]]:
        """Return `Calibration.answers`. Every rank must call it."""
        found = {}
        for weight in self.path_weights:
            pairs = torch.tensor(ranks.gather_in_order(self._answers[weight])).view(-1, 2)
            if len(pairs := pairs[pairs[:, 0].isfinite()]):
                found[weight] = calibration.fit_answers(*pairs.unbind(1))
        return found

    def vectors(self, ranked: Iterable[tuple[int, float]]) -> dict[str, float]:
        """Return `Calibration.vectors`, given each place's rank. Every rank must call it."""
        places = {place for place, _ in self._vectors}
        whole = ranks.gather_in_order(
            (place, 1 / rank) for place, rank in ranked if place in places
        )
        if not (alone := ranks.gather_in_order(self._vectors)):
            return {}
        count = len(alone)
        return {"queries": count, "mrr": sum(whole) / count, "alone": sum(alone) / count}


class ClaimScores:
    """The features of a split's true and false facts.

    Attributes:
        judged: Once finished, each fact's three numbers, whether it is true, and its log odds.
    """

    def __init__(self, ranker: Ranker) -> None:
        self.ranker = ranker
        self._rows: list[tuple[int, Any]] = []
        self.judged: list[tuple[list[int], bool, float]] = []

    def add(self, claims: Tensor) -> None:
        graph = self.ranker.graph
        seen = (claims[:, [0, 2]] < graph.entities).all(1) & (2 * claims[:, 1] < graph.labels)
        found = iter(facts.features(self.ranker, claims[seen, :3]).tolist() if seen.any() else ())
        for (*fact, label, place), known in zip(claims.tolist(), seen.tolist(), strict=True):
            self._rows.append((place, (fact, bool(label), next(found) if known else None)))

    def finish(self, known: calibration.Calibration, refit: bool) -> dict[str, float]:
        """Return `accuracy` and `auc`, after any refitting. Every rank must call it."""
        rows = ranks.gather_in_order(self._rows)
        if not (seen := [row for row in rows if row[2] is not None]):
            return {}
        relation, is_true = map(torch.tensor, zip(*((x[1], y) for x, y, _ in seen), strict=True))
        found = torch.tensor([row[2] for row in seen], dtype=torch.float64)
        if refit and is_true.any() and not is_true.all():
            for method, own in facts.by_method(found, self.ranker.method).items():
                known.facts[method] = dict(calibration.fit_facts(own, relation, is_true))
        # As in ranking, a fact with an unseen name comes last.
        of_seen = iter(known.fact_odds(self.ranker.method, found, relation).tolist())
        self.judged = [(x, y, -torch.inf if z is None else next(of_seen)) for x, y, z in rows]
        _, labels, odds = zip(*self.judged, strict=True)
        return facts.accuracy_and_auc(torch.tensor(odds, dtype=torch.float64), torch.tensor(labels))
