"""One pass over a split: its metrics, how they were computed, and cases to read."""

from pathlib import Path
from typing import NamedTuple

import torch

from leyden import ranks
from leyden.models.kg import analysis
from leyden.models.kg.baseline import Lead, RelationFrequency
from leyden.models.kg.metrics import RankMetrics
from leyden.models.kg.names import Names
from leyden.models.kg.ranking import Ranker
from leyden.protocols import Comparison
from leyden.seeding import derive_seed
from leyden.tasks.kg.triples import RankedQueries

_SAMPLES = 3
# Places in the split. Neighbouring queries tend to share an entity, and so to look alike.
_SHOWN = frozenset([*range(_SAMPLES), 10, 30, 100, 300, 1000, 3000, 10_000])


class Summary(NamedTuple):
    """What is said beside the scores: how they were ranked, some queries, and their lead."""

    protocol: dict[str, str]
    samples: list[dict[str, str]]
    shown: list[analysis.Case]
    comparisons: list[Comparison]


class Evaluation:
    """Gathers what the ranks have scored.

    Args:
        candidates: Rank against a fixed sample of this many entities, not against all.
        analysis_dir: Write every query there.
    """

    def __init__(
        self,
        ranker: Ranker,
        names: Names,
        *,
        per_relation: bool,
        candidates: int | None,
        top_evidence: int,
        analysis_dir: Path | None,
    ) -> None:
        self.ranker, self.names = ranker, names
        self.top_evidence, self.analysis_dir = top_evidence, analysis_dir
        device = ranker.sampler.graph.triples.device
        self.metrics = RankMetrics(names.relations, per_relation).to(device)
        self.sample = None
        if candidates is not None:
            random = torch.Generator().manual_seed(derive_seed("candidates"))
            self.sample = torch.randperm(names.entity_count, generator=random)[:candidates].to(
                device
            )
        self.baseline, self.lead = RelationFrequency(ranker.sampler.graph, self.sample), Lead()
        self.baseline_metrics = RankMetrics([]).to(device)
        if analysis_dir is not None:
            analysis.require_free(analysis_dir)
        self._cases: list[tuple[int, analysis.Case]] = []
        self._queries, self._note = 0, ""

    def add(self, batch: RankedQueries) -> None:
        self._note, self._queries = batch.note, self._queries + len(batch.source)
        if not len(batch.source):  # a rank that has run short must still join in the sums
            for metrics in (self.metrics, self.baseline_metrics):
                metrics.update(batch.source.double(), batch.relation)
            return
        # Half precision would make ties of scores that differ.
        with torch.autocast(batch.source.device.type, enabled=False):
            found = self.ranker.ranks(batch, self.sample)
            self.metrics.update(found, batch.relation)
            better, tied = self.baseline.rivals(batch)
            self.baseline_metrics.update(1 + better + tied.double() / 2, batch.relation)
            self.lead.add(batch, found, better, tied)
            for row, place in enumerate(batch.place.tolist()):
                if self.analysis_dir is not None or place in _SHOWN:
                    about = (batch, row, float(found[row]), self.top_evidence)
                    self._cases.append((place, analysis.case(self.ranker, self.names, *about)))

    def finish(self) -> tuple[dict[str, float], Summary]:
        """Return the scores and their summary. Every rank must call it."""
        prefix = "" if self.sample is None else "sampled_"
        scores = {prefix + name: float(x) for name, x in self.metrics.compute().items()}
        trivial = self.baseline_metrics.compute().items()
        scores |= {f"baseline/{prefix}{name}": float(x) for name, x in trivial if "/" not in name}
        numbered = ranks.gather_in_order((place, (place, case)) for place, case in self._cases)
        if self.analysis_dir is not None and ranks.is_first_process():
            analysis.write(self.analysis_dir, [case for _, case in numbered])
        against = "all" if self.sample is None else f"a sample of {len(self.sample):,}"
        protocol = {
            "ranking": f"{sum(ranks.gather(self._queries)):,} queries, for heads and tails, "
            f"against {against} entities; filtered with all splits; ties take the mean rank",
            "unseen": self._note,
            "baseline": "candidates ranked by how often they answer the relation in training",
        }
        if self.ranker.network.encoder is not None:
            sampler = self.ranker.sampler
            protocol["neighbours"] = _limit(sampler.settings.evaluation)
            if sampler.with_mentions:
                protocol["mentions"] = _limit(sampler.settings.evaluation_mentions)
        samples = [case.lines for place, case in numbered if place < _SAMPLES]
        shown = [case for place, case in numbered if place in _SHOWN]
        return scores, Summary(protocol, samples, shown, self.lead.comparisons(f"{prefix}mrr"))


def _limit(most: int | None) -> str:
    return "all" if most is None else f"up to {most:,} for a query" if most else "withheld"
