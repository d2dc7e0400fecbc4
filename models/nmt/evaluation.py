"""Collecting a pass over validation or test data, and scoring it."""

from collections import defaultdict
from statistics import fmean

from leyden import ranks
from leyden.models.nmt.scores import Perplexity, Tokenizer, corpus_scores
from leyden.models.nmt.translate import Translating
from leyden.sentence_batches import Direction, TextPairs

_SAMPLES = 3


class Evaluation:
    """One pass. Every rank must see every direction, if only in an empty batch."""

    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self.tokenizer = tokenizer
        self.protocol: dict[str, str] = {}
        self.samples: list[dict[str, str]] = []
        self._lines: dict[Direction, list[tuple[int, tuple[str, str, str]]]] = defaultdict(list)
        self._perplexity: dict[Direction, Perplexity] = defaultdict(Perplexity)

    def add(self, batch: TextPairs, translating: Translating) -> None:
        outputs = [found[0].text for found in translating.translate(batch.sources)]
        lines = zip(batch.sources, outputs, batch.references, strict=True)
        self._lines[batch.direction] += zip(batch.indices, lines, strict=True)
        perplexity = self._perplexity[batch.direction].to(translating.network.output_bias.device)
        perplexity.update(*translating.surprise(batch.sources, batch.references))
        self.protocol["decoding"] = str(translating.settings)

    def scores(self) -> dict[str, float]:
        """Return `<metric>/<direction>` scores, and each `<metric>` as their plain mean."""
        by_metric: dict[str, dict[Direction, float]] = defaultdict(dict)
        signatures: dict[str, dict[Direction, str]] = defaultdict(dict)
        for direction, numbered in self._lines.items():
            lines = ranks.gather_in_order(numbered)
            _, outputs, references = zip(*lines, strict=True)
            scores, signed = corpus_scores(outputs, references, direction.target, self.tokenizer)
            scores["perplexity"] = float(self._perplexity[direction].compute())
            for name, score in scores.items():
                by_metric[name][direction] = score
            for name, signature in signed.items():
                signatures[name][direction] = signature
            self.protocol[f"lines/{direction}"] = str(len(lines))
            self.samples += [
                {direction.source: source, direction.target: output, "reference": reference}
                for source, output, reference in lines[: max(1, _SAMPLES // len(self._lines))]
            ]
        for name, each in signatures.items():
            alike = len(set(each.values())) == 1
            self.protocol |= {name if alike else f"{name}/{d}": text for d, text in each.items()}
        results = {}
        for name, by_direction in by_metric.items():
            results[name] = fmean(by_direction.values())
            results |= {f"{name}/{direction}": x for direction, x in by_direction.items()}
        return results
