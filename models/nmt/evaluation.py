"""Collecting a pass over validation or test data, and scoring it."""

from collections import defaultdict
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
from leyden.models.nmt.translate import TextTranslator, Trace, mishaps
from leyden.protocols import Comparison
from leyden.statistics.items import Example, Items
from leyden.tasks.nmt.batches import Direction, Route, TextPairs, TextRoute
from leyden.training.verdict import verdict

_SAMPLES, _SHOWN = 3, 50
Way = Direction | Route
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
    """One pass. Every rank must see every direction, if only in an empty batch.

    Attributes:
        phrases_win: Once scored, for each direction that had a rival, whether that did better.
    """

    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self.tokenizer = tokenizer
        self.protocol: dict[str, str] = {}
        self.samples: list[dict[str, str]] = []
        self.first_lines: dict[Way, list[Line]] = {}
        self.phrases_win: dict[Direction, bool] = {}
        self._scored: dict[Way, tuple[list[Line], dict[str, Score]]] = {}
        self._rivals: dict[Way, list[tuple[int, str]]] = defaultdict(list)
        self._of_translations: list[Comparison] = []
        self._of_round_trips: list[Comparison] = []
        self._lines: dict[Way, list[tuple[int, Line]]] = defaultdict(list)
        self._perplexity: dict[Way, Perplexity] = defaultdict(Perplexity)

    def add(self, batch: TextPairs, translator: AnyTranslator) -> None:
        self._add(batch.direction, batch, batch.sources, translator)

    def add_rival(self, batch: TextPairs, rival: PhraseTranslator) -> None:
        """Have the same lines translated by phrases. The better system's scores then count."""
        outputs = _best(rival, batch.sources)
        self._rivals[batch.direction] += zip(batch.indices, outputs, strict=True)

    def add_route(self, batch: TextRoute, first: TextTranslator, second: TextTranslator) -> None:
        self._add(batch.route, batch, _best(first, batch.sources), second)

    def scores(self) -> dict[str, float]:
        """Return `<metric>/<direction>` scores, and each `<metric>` as their plain mean.

        A route's scores are named likewise, but count only in the means of round trips' metrics.
        """
        by_metric: dict[str, dict[Way, float]] = defaultdict(dict)
        signatures: dict[str, dict[Way, str]] = defaultdict(dict)
        for way, numbered in self._lines.items():
            lines = ranks.gather_in_order(numbered)
            lines, of_systems = self._of_better_system(way, lines)
            self.first_lines[way] = lines[:_SHOWN]
            scores, signed = self._score(way, lines)
            scores |= of_systems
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
            of_routes = name in ("round_trip", "baseline/round_trip", "copied")
            if meant := [x for way, x in by_way.items() if isinstance(way, Route) == of_routes]:
                results[name] = fmean(meant)
            results |= {f"{name}/{way}": x for way, x in by_way.items()}
        return results

    def comparisons(self) -> list[Comparison]:
        """Return what the verdict rests on, once `scores` has run.

        A round trip can show that a model has failed, but never that it translates: any reversible
        scrambling of words returns perfectly. So without parallel text only lost comparisons
        count, and a model that loses none stays unchecked.
        """
        lost = [each for each in self._of_round_trips if "reason" in verdict([each])]
        return self._of_translations or lost

    def scored_items(self) -> list[Items]:
        """Return each line's counts, once `scores` has run."""
        return items.of_ways(
            {
                way: ([Example(x.source, x.reference, x.output) for x in lines], scores)
                for way, (lines, scores) in self._scored.items()
            }
        )

    def _of_better_system(self, way: Way, lines: list[Line]) -> tuple[list[Line], dict[str, float]]:
        """Return the lines of the system with the higher BLEU plus chrF, and both's scores."""
        if isinstance(way, Route) or way not in self._rivals:
            return lines, {}
        rival = zip(lines, ranks.gather_in_order(self._rivals[way]), strict=True)
        systems = {"neural": lines, "pbsmt": [x._replace(output=y, trace=None) for x, y in rival]}
        references = [line.reference for line in lines]
        scores: dict[str, float] = {}
        tokenizer = self.tokenizer or tokenizer_for(references)
        for system, own in systems.items():
            found = corpus_scores([line.output for line in own], references, tokenizer)
            scores |= {f"{system}/{name}": score.value for name, score in found.items()}
        better = max(systems, key=lambda x: scores[f"{x}/bleu"] + scores[f"{x}/chrf"])
        self.phrases_win[way], self.protocol[f"system/{way}"] = better == "pbsmt", better
        return systems[better], scores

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
    ) -> None:
        found = last.traced(inputs)
        outputs, traces = [best.text for (best, *_), _ in found], [trace for _, trace in found]
        lines = map(Line, batch.sources, inputs, outputs, batch.references, traces)
        self._lines[way] += zip(batch.indices, lines, strict=True)
        if isinstance(last, PhraseTranslator):
            self.protocol[f"system/{way}"] = "pbsmt"
        else:
            perplexity = self._perplexity[way].to(last.network.output_bias.device)
            perplexity.update(*last.negative_log_likelihoods(inputs, batch.references))
            self.protocol["decoding"] = str(last.settings)


def _best(translator: AnyTranslator, lines: list[str]) -> list[str]:
    return [best.text for (best, *_), _ in translator.traced(lines)]
