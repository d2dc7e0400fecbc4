"""Collecting a pass over validation or test data, and scoring it."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

from leyden import ranks
from leyden.models.nmt import baselines, items
from leyden.models.nmt.phrase_based import PhraseTranslator
from leyden.models.nmt.scores import (
    Perplexity,
    Score,
    Tokenizer,
    corpus_scores,
    round_trip_scores,
    tokenizer_for,
)
from leyden.models.nmt.selection import COMBINED, PBSMT, Way
from leyden.models.nmt.translate import TextTranslator, Trace, mishaps
from leyden.protocols import Comparison
from leyden.statistics.items import Example, Items
from leyden.tasks.nmt.batches import Direction, Route, TextPairs, TextRoute
from leyden.training.verdict import verdict

_SAMPLES, _SHOWN = 3, 50
AnyTranslator = TextTranslator | PhraseTranslator


class Line(NamedTuple):
    """One scored line. On a route, `last_input` is the first hop's translation."""

    source: str
    last_input: str
    output: str
    reference: str
    trace: Trace | None

    def labelled(self, way: Way) -> dict[str, str]:
        shown = {way.source: self.source}
        if isinstance(way, Route):
            shown[way.via] = self.last_input
        if way.source == way.target:
            return shown | {"and back": self.output}
        return shown | {way.target: self.output, "reference": self.reference}


class Evaluation:
    """One pass. Every rank must see every direction, if only in an empty batch."""

    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self.tokenizer = tokenizer
        self.protocol: dict[str, str] = {}
        self.samples: list[dict[str, str]] = []
        self.first_lines: dict[Way, list[Line]] = {}
        self._scored: dict[Way, tuple[list[Line], dict[str, Score]]] = {}
        self._of_translations: list[Comparison] = []
        self._of_round_trips: list[Comparison] = []
        self._lines: dict[Way, list[tuple[int, Line]]] = defaultdict(list)
        self._perplexity: dict[Way, Perplexity] = defaultdict(Perplexity)

    def add(self, batch: TextPairs, translator: AnyTranslator) -> list[str]:
        """Translate a batch, and return the outputs."""
        return self._add(batch.direction, batch, batch.sources, translator)

    def add_route(
        self, batch: TextRoute, first: AnyTranslator, second: AnyTranslator
    ) -> tuple[list[str], list[str]]:
        """Translate a batch twice, and return both outputs."""
        middles = best(first, batch.sources)
        return middles, self._add(batch.route, batch, middles, second)

    def scores(
        self,
        beside: Mapping[Way, dict[str, float]] | None = None,
        instead: Mapping[Direction, list[str]] | None = None,
    ) -> dict[str, float]:
        """Return `<metric>/<direction>` scores, and each `<metric>` as their plain mean.

        A route's scores are named likewise, but count only in the means of round trips' metrics.

        Args:
            beside: Further scores of each way.
            instead: The outputs of a system that has beaten the one that was added.
        """
        by_metric: dict[str, dict[Way, float]] = defaultdict(dict)
        signatures: dict[str, dict[Way, str]] = defaultdict(dict)
        for way, numbered in self._lines.items():
            lines = ranks.gather_in_order(numbered)
            if instead and isinstance(way, Direction) and way in instead:
                better = zip(lines, instead[way], strict=True)
                lines = [line._replace(output=output, trace=None) for line, output in better]
            self.first_lines[way] = lines[:_SHOWN]
            scores, signed = self._score(way, lines)
            scores |= (beside or {}).get(way, {})
            if found := mishaps([line.trace for line in lines]):
                self.protocol[f"mishaps/{way}"] = found
            for name, score in scores.items():
                by_metric[name][way] = score
            for name, signature in signed.items():
                signatures[name][way] = signature
            self.protocol[f"lines/{way}"] = str(len(lines))
            self.samples += [x.labelled(way) for x in lines[: max(1, _SAMPLES // len(self._lines))]]
        for name, each in signatures.items():
            alike = len(set(each.values())) == 1
            self.protocol |= {name if alike else f"{name}/{d}": text for d, text in each.items()}
        if self._of_round_trips and not self._of_translations:
            self.protocol["unchecked"] = (
                "no parallel text was scored, and round trips show only that the two directions "
                "agree, not that they are right"
            )
        results = {}
        for name, by_way in by_metric.items():
            of_routes = name.endswith(("round_trip", "recovery", "copied"))
            if meant := [x for way, x in by_way.items() if isinstance(way, Route) == of_routes]:
                results[name] = fmean(meant)
            results |= {f"{name}/{way}": x for way, x in by_way.items()}
        return results

    def comparisons(self, by_round_trips: bool = True) -> list[Comparison]:
        """Return what the verdict rests on, once `scores` has run.

        A round trip can show that a model has failed, but never that it translates: any reversible
        scrambling of words returns perfectly. So without parallel text only lost comparisons
        count, and a model that loses none stays unchecked.
        """
        lost = [each for each in self._of_round_trips if "reason" in verdict([each])]
        return self._of_translations or lost * by_round_trips

    def scored_items(self) -> list[Items]:
        """Return each line's counts, once `scores` has run."""
        return items.of_ways(
            {
                way: ([Example(x.source, x.reference, x.output) for x in lines], scores)
                for way, (lines, scores) in self._scored.items()
            }
        )

    def _score(self, way: Way, lines: list[Line]) -> tuple[dict[str, float], dict[str, str]]:
        """Return one direction's or route's scores and baselines, and sacrebleu's signatures."""
        sources, middles, outputs, references, _ = zip(*lines, strict=True)
        tokenizer = self.tokenizer or tokenizer_for(references)
        scores = corpus_scores(outputs, references, tokenizer)
        signatures = {name: score.signature for name, score in scores.items()}
        has_network = way in self._perplexity
        others = {"perplexity": float(self._perplexity[way].compute())} if has_network else {}
        if way.source == way.target:
            scores["round_trip"], others["copied"] = round_trip_scores(
                sources, middles, outputs, tokenizer
            )
            copied = {"round_trip": round_trip_scores(sources, sources, sources, tokenizer)[0]}
        else:
            copied = baselines.copying(sources, references, tokenizer)
        self._scored[way] = lines, dict(scores)
        compared = self._of_round_trips if way.source == way.target else self._of_translations
        compared += baselines.against_copying(scores, copied, str(way))
        compared += [baselines.against_other_lines(scores["chrf"], outputs, references, str(way))]
        scores |= {f"baseline/{name}": score for name, score in copied.items()}
        return {name: score.value for name, score in scores.items()} | others, signatures

    def _add(
        self, way: Way, batch: TextPairs | TextRoute, inputs: list[str], last: AnyTranslator
    ) -> list[str]:
        found = last.traced(inputs)
        outputs, traces = [first.text for (first, *_), _ in found], [trace for _, trace in found]
        lines = map(Line, batch.sources, inputs, outputs, batch.references, traces)
        self._lines[way] += zip(batch.indices, lines, strict=True)
        if isinstance(last, PhraseTranslator):
            self.protocol[f"system/{way}"] = PBSMT
        else:
            self.protocol |= {f"system/{way}": COMBINED} if last.guide else {}
            perplexity = self._perplexity[way].to(last.network.output_bias.device)
            perplexity.update(*last.negative_log_likelihoods(inputs, batch.references))
            self.protocol["decoding"] = str(last.settings)
        return outputs


def best(translator: AnyTranslator, lines: list[str]) -> list[str]:
    return [first.text for (first, *_), _ in translator.traced(lines)]
