"""One pass over held-out sentences."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from leyden import ranks
from leyden.exhibits import Exhibit, Table, Tree, Trees
from leyden.models.parser import items, metrics, raw_scores
from leyden.models.parser.baselines import NEXT_WORD, PREVIOUS_WORD, Baselines
from leyden.models.parser.decoding import Decoder, Parse
from leyden.models.parser.metrics import Punctuation
from leyden.protocols import Comparison
from leyden.statistics.items import Items
from leyden.tasks.parser.conllu import BLANK, DEPREL, FORM, HEAD, UPOS, XPOS, words_of
from leyden.tasks.parser.excerpts import Excerpt

_TREES, _SAMPLES = 6, 2
_MODEL, _SCORED, _RAW = "the model", "scored words", "raw"
# Tags are not judged: a treebank may have only one, and the parser is no worse for that.
_JUDGED = (("las", NEXT_WORD), ("uas", NEXT_WORD), ("uas", PREVIOUS_WORD))


class Results(NamedTuple):
    """What a pass found."""

    scores: dict[str, float]
    protocol: dict[str, str]
    samples: list[dict[str, str]]
    exhibits: list[Exhibit]
    comparisons: list[Comparison]


class Evaluation:
    """Counts whole numbers, so the scores are the same on any number of ranks."""

    def __init__(self, decoder: Decoder, skip: Punctuation, longest: int | None = None) -> None:
        """A sentence that is found in raw text with over `longest` words gets no answers."""
        self.decoder, self.skip, self.longest = decoder, skip, longest or math.inf
        self.baselines = Baselines(decoder.network.config)
        self.labelled = decoder.network.config.labels != [BLANK]
        self.counts = Counter[tuple[str, ...]]()
        self.by_label = Counter[tuple[str, str]]()
        self.trees: list[Tree] = []
        self._sentences: list[tuple[int, items.Parsed]] = []

    def add(self, excerpts: Sequence[Excerpt]) -> None:
        """A sentence that is found as the treebank has it is parsed once, for both scores."""
        given = [[tuple(x.column(FORM)) for x in excerpt.gold] for excerpt in excerpts]
        found = [[tuple(words_of(x)) for x in excerpt.found] for excerpt in excerpts]
        fitting = (forms for forms in chain(*found) if len(forms) <= self.longest)
        distinct = list(dict.fromkeys(chain(*given, fitting)))
        parses = {
            x: best for x, (best,) in zip(distinct, self.decoder.parses(distinct), strict=True)
        }
        for excerpt, theirs, ours in zip(excerpts, given, found, strict=True):
            gold = [metrics.Gold(each, self.skip, self.labelled) for each in excerpt.gold]
            pairs = zip(gold, theirs, strict=True)
            parsed = [self._add_gold_tokens(each, forms, parses[forms]) for each, forms in pairs]
            self._sentences += enumerate(parsed, excerpt.start)
            answers: dict[str, list[raw_scores.Columns]] = {
                _MODEL: [parses[x].columns if len(x) <= self.longest else {} for x in ours],
                NEXT_WORD: [self.baselines.parses(forms)[NEXT_WORD] for forms in ours],
            }
            # Excerpts differ between runs, so the counts are kept with one gold sentence.
            parsed[0].counts.update(
                self._add_raw_text(raw_scores.RawExcerpt(excerpt, gold), answers)
            )

    def scored_items(self) -> list[Items]:
        """Return each sentence's counts. Every rank must call it."""
        return [items.of_sentences(ranks.gather_in_order(self._sentences))]

    def _add_gold_tokens(
        self, gold: metrics.Gold, forms: Sequence[str], parse: Parse
    ) -> items.Parsed:
        columns = parse.columns
        right = self._count(gold, {_MODEL: columns, **self.baselines.parses(forms)})
        arcs = list(zip(gold.rows, columns[HEAD], columns[DEPREL], strict=True))
        for row, head, label in arcs:
            if row[HEAD] != BLANK and (row[DEPREL] != BLANK or not self.labelled):
                relation = row[DEPREL].partition(":")[0]
                self.by_label[relation, "gold"] += 1
                self.by_label[relation, "right"] += metrics.has_right_arc(row, head, label)
                self.by_label[label.partition(":")[0], "given"] += 1
        if len(self.trees) < _TREES:
            self.trees.append(drawable(forms, parse, [metrics.has_wrong_arc(*x) for x in arcs]))
        return items.Parsed(gold.rows, columns, {x: (right[x], len(gold.scored[x])) for x in right})

    def _add_raw_text(
        self, excerpt: raw_scores.RawExcerpt, answers: dict[str, list[raw_scores.Columns]]
    ) -> dict[str, tuple[int, int]]:
        """Count an excerpt, and return the numerator and denominator of each of the model's F1s."""
        columns = [x for x in self.decoder.network.config.columns if x in raw_scores.COLUMNS]
        counts = {answer: excerpt.annotation(parses, columns) for answer, parses in answers.items()}
        (own := counts[_MODEL]).update(excerpt.segmentation())
        for answer, counted in counts.items():
            self.counts.update({(_RAW, answer, *key): n for key, n in counted.items()})
        return {
            f"{_RAW}/{name}": (2 * own[name, raw_scores.RIGHT], own[name, raw_scores.SIZES])
            for name in raw_scores.METRICS
        }

    def _count(self, gold: metrics.Gold, parses: dict[str, dict[int, list[str]]]) -> dict[str, int]:
        """Count a sentence, and return the model's right words by each metric."""
        right = {answer: gold.right(parse) for answer, parse in parses.items()}
        self.counts.update({("sentences",): 1, ("words",): len(gold.rows)})
        for answer, counts in right.items():
            self.counts.update({(metric, answer): count for metric, count in counts.items()})
        self.counts.update({(x, _SCORED): len(gold.scored[x]) for x in right[_MODEL]})
        for metric, answer in _JUDGED:
            lead, size = right[_MODEL][metric] - right[answer][metric], len(gold.scored[metric])
            sums = {"sentences": int(size > 0), "lead2": lead**2, "both": lead * size}
            for name, value in (sums | {"size2": size**2}).items():
                self.counts[metric, answer, name] += value
        return right[_MODEL]

    def finish(self) -> Results:
        """Join the ranks' counts. Every rank must call it."""
        counts, by_label = Counter[tuple[str, ...]](), Counter[tuple[str, str]]()
        shares = ranks.gather((self.counts, self.by_label, self.trees))
        for own_counts, own_labels, _ in shares:
            counts.update(own_counts)
            by_label.update(own_labels)
        trees = shares[0][2]
        skipped = f"skipped by {self.skip}" if self.skip != "none" else "counted"
        protocol = {
            "scoring": f"CoNLL 2018, gold tokens, predicted tags, punctuation {skipped}",
            "raw": "F1 from the treebank's text, given its paragraphs alone",
            "decoding": str(self.decoder),
            "size": f"{counts['sentences',]:,} sentences, {counts['words',]:,} words",
        }
        sizes = {x: size for x in metrics.METRICS if (size := counts[x, _SCORED])}
        scores = {x: counts[x, _MODEL] / size for x, size in sizes.items()}
        scores |= _raw_scores(counts, _MODEL)
        trivial = {x: counts[x, NEXT_WORD] / size for x, size in sizes.items()}
        trivial |= _raw_scores(counts, NEXT_WORD)
        scores |= {f"baseline/{x}": score for x, score in trivial.items()}
        compared = [_comparison(counts, x, answer) for x, answer in _JUDGED if x in sizes]
        shown: list[Exhibit] = [Trees("Parses", trees), _relations(by_label)]
        samples = [_sample(each) for each in trees[:_SAMPLES]]
        return Results(scores, protocol, samples, shown, compared)


def _comparison(counts: Counter[tuple[str, ...]], metric: str, answer: str) -> Comparison:
    """A sentence's words are right or wrong together, so the standard error is over sentences."""
    size = counts[metric, _SCORED]
    score, baseline = counts[metric, _MODEL] / size, counts[metric, answer] / size
    sentences, lead2, both, size2 = (
        counts[metric, answer, name] for name in ("sentences", "lead2", "both", "size2")
    )
    # The sum over sentences of (its lead - the mean lead of a word * its words) ** 2.
    mean = score - baseline
    squares = max(0.0, lead2 - 2 * mean * both + mean**2 * size2)
    error = math.sqrt(squares * sentences / (sentences - 1)) / size if sentences > 1 else math.inf
    return Comparison(metric, answer, score, baseline, error)


def _raw_scores(counts: Counter[tuple[str, ...]], answer: str) -> dict[str, float]:
    """F1 is twice the right answers, over the gold ones and the given ones."""
    scores = {}
    for name in raw_scores.METRICS:
        right, sizes, scored = (counts[_RAW, answer, name, x] for x in raw_scores.COUNTS)
        if scored:
            scores[f"{_RAW}/{name}"] = 2 * right / sizes
    return scores


def drawable(forms: Sequence[str], parse: Parse, wrong: Sequence[bool] | None = None) -> Tree:
    """Return a parse for drawing, with any wrong arcs marked."""
    columns = parse.columns
    return Tree(
        words=list(forms),
        tags=columns.get(UPOS) or columns.get(XPOS) or [BLANK] * len(forms),
        heads=[int(head) for head in columns[HEAD]],
        labels=columns[DEPREL],
        wrong=list(wrong or [False] * len(forms)),
    )


def _sample(shown: Tree) -> dict[str, str]:
    heads = ["ROOT", *shown.words]
    arcs = zip(shown.labels, shown.heads, shown.words, strict=True)
    return {
        "tags": " ".join(map("/".join, zip(shown.words, shown.tags, strict=True))),
        "arcs": " ".join(f"{label}({heads[head]}, {word})" for label, head, word in arcs),
    }


def _relations(counts: Counter[tuple[str, str]]) -> Table:
    rows: list[list[str | float]] = []
    for name in sorted({name for name, _ in counts}, key=lambda x: (-counts[x, "gold"], x)):
        gold, given, right = (counts[name, kind] for kind in ("gold", "given", "right"))
        rows.append([name, gold, right / max(1, given), right / max(1, gold)])
    return Table("Arcs by relation", ["relation", "gold", "precision", "recall"], rows)
