"""One pass over a split: its metrics, how they were computed, and cases to read."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from leyden import ranks
from leyden.models.kg import analysis, items
from leyden.models.kg.baseline import Lead, RelationFrequency
from leyden.models.kg.calibrating import AnswerSample, ClaimScores
from leyden.models.kg.calibration import PATH_WEIGHTS, Calibration
from leyden.models.kg.metrics import RankMetrics
from leyden.models.kg.names import Names
from leyden.models.kg.ranking import Ranker
from leyden.protocols import Comparison
from leyden.seeding import derive_seed
from leyden.statistics.items import Items
from leyden.tasks.kg.triples import Queries, RankedQueries
from leyden.training import products

_SAMPLES = 3
# Places in the split. Neighbouring queries tend to share an entity, and so to look alike.
_SHOWN = frozenset([*range(_SAMPLES), 10, 30, 100, 300, 1000, 3000, 10_000])


class Summary(NamedTuple):
    """What is said beside the scores: how they were ranked, some queries, and their lead."""

    protocol: dict[str, str]
    samples: list[dict[str, str]]
    shown: list[analysis.Case]
    comparisons: list[Comparison]


class _Ranked(NamedTuple):
    """A batch's queries, its ranks under each path weight, and the baseline's rivals."""

    queries: Queries
    place: Tensor
    ranks: Tensor
    better: Tensor
    tied: Tensor
    best: list[Tensor]


class Evaluation:
    """Gathers what the ranks have scored.

    Args:
        calibration: The model's, which a `refit` replaces with one that is fitted to this split.
        choose_weight: Rank under each of `PATH_WEIGHTS`, and report the best.
        candidates: Rank against a fixed sample of this many entities, not against all.
        analysis_dir: Write every query there.
        find_best: Keep each query's best candidate, for `scored_items`.
    """

    def __init__(
        self,
        ranker: Ranker,
        names: Names,
        calibration: Calibration,
        *,
        refit: bool,
        choose_weight: bool,
        per_relation: bool,
        candidates: int | None,
        top_evidence: int,
        analysis_dir: Path | None,
        find_best: bool = False,
    ) -> None:
        self.find_best = find_best
        self.ranker, self.names, self.per_relation = ranker, names, per_relation
        self.top_evidence, self.analysis_dir = top_evidence, analysis_dir
        self.calibration, self.refit = Calibration() if refit else calibration, refit
        self.device = ranker.graph.triples.device
        self.sample = None
        if candidates is not None:
            random = torch.Generator().manual_seed(derive_seed("candidates"))
            order = torch.randperm(names.entity_count, generator=random)
            self.sample = order[:candidates].to(self.device)
        mixes = ranker.method == "both"
        self.choices = PATH_WEIGHTS if mixes and choose_weight else (ranker.path_weight,)
        self.weights = sorted({*self.choices, *((0.0, 1.0) if mixes else ())})
        self.baseline = RelationFrequency(ranker.graph, self.sample)
        self.answers, self.claims = AnswerSample(ranker, self.weights), ClaimScores(ranker)
        if analysis_dir is not None:
            analysis.require_free(analysis_dir)
        self._ranked: list[_Ranked] = []
        self._wanted: list[tuple[int, Queries, Tensor, Tensor]] = []
        self._cases: list[tuple[int, analysis.Case]] = []
        self._note, self._has_false_facts = "", False

    def add(self, batch: RankedQueries) -> None:
        # Probabilities need every entity's score, which a sample is meant to spare.
        claims = batch.claims if self.sample is None else None
        self._note = batch.note
        self._has_false_facts = batch.has_false_facts and self.sample is None
        if not len(batch.source):
            return
        # Half precision would make ties of scores that differ.
        with torch.autocast(self.device.type, enabled=False), products.in_fp32():
            parts, best = [], []
            for part in self.ranker.parts(batch, self.sample):
                if self.refit and self.sample is None:
                    self.answers.add(batch, part)
                if self.find_best:
                    best.append(part.best(self.ranker.path_weight))
                parts.append(part.ranks(self.weights))
            if claims is not None and (self.refit or batch.has_false_facts):
                self.claims.add(claims)
        found, queries = torch.cat(parts, 1), Queries(*batch[:3])
        rivals = self.baseline.rivals(batch)
        self._ranked.append(_Ranked(queries, batch.place, found, *rivals, best))
        for row, place in enumerate(batch.place.tolist()):
            if self.analysis_dir is not None or place in _SHOWN:
                query = Queries(*(column[row : row + 1] for column in queries))
                known = batch.known_entity[batch.known_row == row]
                self._wanted.append((place, query, known, found[:, row]))
        if len(self.choices) == 1:  # at once, or an analysis would keep every query's answers
            self._describe_wanted()

    def finish(self) -> tuple[dict[str, float], Summary]:
        """Return the scores and their summary. Every rank must call it."""
        mrrs = {weight: self._metrics(weight).get("mrr", 0.0) for weight in self.weights}
        # Among equals, the most even mixture is the least likely to be a fluke.
        weight = max(self.choices, key=lambda each: (mrrs[each], -abs(each - 0.5)))
        self.ranker, at = replace(self.ranker, path_weight=weight), self.weights.index(weight)
        scores, lead = self._metrics(weight), Lead()
        if self.ranker.method == "both":
            scores |= {"mrr/embeddings": mrrs[0.0], "mrr/paths": mrrs[1.0]}
        prefix = "" if self.sample is None else "sampled_"
        scores = {prefix + name: score for name, score in scores.items()}
        trivial = self._metrics(None).items()
        scores |= {f"baseline/{prefix}{name}": x for name, x in trivial if "/" not in name}
        for each in self._ranked:
            lead.add(each.queries, each.ranks[at], each.better, each.tied)

        judged = self.claims.finish(self.calibration, self.refit)
        scores |= judged if self._has_false_facts else {}
        if self.refit:
            self.calibration.path_weight = weight if self.ranker.method == "both" else None
            self.calibration.answers = self.answers.fitted()
            pairs = (zip(x.place.tolist(), x.ranks[at].tolist(), strict=True) for x in self._ranked)
            self.calibration.vectors = self.answers.vectors(x for each in pairs for x in each)

        self._describe_wanted()
        numbered = ranks.gather_in_order((place, (place, case)) for place, case in self._cases)
        if self.analysis_dir is not None and ranks.is_first_process():
            analysis.write(self.analysis_dir, [case for _, case in numbered])
        samples = [case.lines for place, case in numbered if place < _SAMPLES]
        shown = [case for place, case in numbered if place in _SHOWN]
        return scores, Summary(self._protocol(), samples, shown, lead.comparisons(f"{prefix}mrr"))

    def scored_items(self, entities: list[str], relations: list[str]) -> list[Items]:
        """Return the split's triples, and any true and false facts. Every rank must call it."""
        at, rows = self.weights.index(self.ranker.path_weight), []
        for each in self._ranked:
            best = torch.cat(each.best).tolist() if each.best else [None] * len(each.place)
            columns = (x.tolist() for x in (*each.queries, each.ranks[at]))
            rows += list(zip(each.place.tolist(), map(items.Answered, *columns, best), strict=True))
        found = [items.of_triples(ranks.gather_in_order(rows), entities, relations)]
        if self._has_false_facts and self.claims.judged:
            found.append(items.of_facts(self.claims.judged, entities, relations))
        return found

    def _metrics(self, weight: float | None) -> dict[str, float]:
        """Return those under a path weight, or else the baseline's."""
        metrics = RankMetrics(self.names.relations, self.per_relation).to(self.device)
        nothing = torch.empty(0, dtype=torch.long, device=self.device)
        metrics.update(nothing.double(), nothing)  # a rank that has run short joins in the sums
        for each in self._ranked:
            if weight is None:
                metrics.update(1 + each.better + each.tied.double() / 2, each.queries.relation)
            else:
                metrics.update(each.ranks[self.weights.index(weight)], each.queries.relation)
        return {name: float(score) for name, score in metrics.compute().items()}

    def _describe_wanted(self) -> None:
        at = self.weights.index(self.ranker.path_weight)
        with torch.autocast(self.device.type, enabled=False):
            for place, query, known, found in self._wanted:
                about = (query, known, float(found[at]), self.top_evidence)
                self._cases.append((place, analysis.case(self.ranker, self.names, *about)))
        self._wanted = []

    def _protocol(self) -> dict[str, str]:
        ranker, count = self.ranker, sum(len(each.place) for each in self._ranked)
        against = "all" if self.sample is None else f"a sample of {len(self.sample):,}"
        protocol = {
            "ranking": f"{sum(ranks.gather(count)):,} queries, for heads and tails, "
            f"against {against} entities; filtered with all splits; ties take the mean rank",
            "unseen": self._note,
            "baseline": "candidates ranked by how often they answer the relation in training",
        }
        if ranker.paths is not None:
            mix = f"{ranker.path_weight:g} of the score, and embeddings the rest"
            protocol["paths"] = mix if ranker.network else "the whole score"
        if ranker.network is not None and ranker.network.encoder is not None:
            protocol["neighbours"] = _limit(ranker.sampler.settings.evaluation)
            if ranker.sampler.with_mentions:
                protocol["mentions"] = _limit(ranker.sampler.settings.evaluation_mentions)
        if self._has_false_facts:
            fitted = ranker.method in self.calibration.facts
            how = "calibrated on validation" if fitted else "which no validation has calibrated"
            protocol["facts"] = f"called true above a probability of 0.5, {how}"
        return protocol


def _limit(most: int | None) -> str:
    return "all" if most is None else f"up to {most:,} for a query" if most else "withheld"
