"""One pass over held-out sentences."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from leyden import ranks
from leyden.exhibits import Exhibit, Table, Tree, Trees
from leyden.models.parser import metrics
from leyden.models.parser.baselines import NEXT_WORD, PREVIOUS_WORD, Baselines
from leyden.models.parser.decoding import Decoder, Parse
from leyden.models.parser.metrics import Punctuation, Row
from leyden.protocols import Comparison
from leyden.tasks.parser.conllu import BLANK, DEPREL, FORM, HEAD, UPOS, XPOS, Sentence

_TREES, _SAMPLES = 6, 2
_MODEL, _SCORED = "the model", "scored words"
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

    def __init__(self, decoder: Decoder, skip: Punctuation) -> None:
        self.decoder, self.skip = decoder, skip
        self.baselines = Baselines(decoder.network.config)
        self.labelled = decoder.network.config.labels != [BLANK]
        self.counts = Counter[tuple[str, ...]]()
        self.by_label = Counter[tuple[str, str]]()
        self.trees: list[Tree] = []

    def add(self, sentences: Sequence[Sentence]) -> None:
        for sentence, (parse,) in zip(sentences, self.decoder.parses(sentences), strict=True):
            gold, columns = metrics.Gold(sentence, self.skip, self.labelled), parse.columns
            self._count(gold, {_MODEL: columns, **self.baselines.parses(len(sentence))})
            for row, head, label in zip(gold.rows, columns[HEAD], columns[DEPREL], strict=True):
                if row[HEAD] != BLANK and (row[DEPREL] != BLANK or not self.labelled):
                    relation = row[DEPREL].partition(":")[0]
                    self.by_label[relation, "gold"] += 1
                    self.by_label[relation, "right"] += metrics.has_right_arc(row, head, label)
                    self.by_label[label.partition(":")[0], "given"] += 1
            if len(self.trees) < _TREES:
                self.trees.append(tree(gold.rows, parse))

    def _count(self, gold: metrics.Gold, parses: dict[str, dict[int, list[str]]]) -> None:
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
            "decoding": str(self.decoder),
            "size": f"{counts['sentences',]:,} sentences, {counts['words',]:,} words",
        }
        sizes = {x: size for x in metrics.METRICS if (size := counts[x, _SCORED])}
        scores = {x: counts[x, _MODEL] / size for x, size in sizes.items()}
        scores |= {f"baseline/{x}": counts[x, NEXT_WORD] / size for x, size in sizes.items()}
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


def tree(rows: Sequence[Row], parse: Parse) -> Tree:
    """Return a parse for drawing, with the arcs marked that differ from the rows'."""
    columns = parse.columns
    arcs = zip(rows, columns[HEAD], columns[DEPREL], strict=True)
    return Tree(
        words=[row[FORM] for row in rows],
        tags=columns.get(UPOS) or columns.get(XPOS) or [BLANK] * len(rows),
        heads=[int(head) for head in columns[HEAD]],
        labels=columns[DEPREL],
        wrong=[metrics.has_wrong_arc(*arc) for arc in arcs],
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
