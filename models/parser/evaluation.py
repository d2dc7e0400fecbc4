"""One pass over held-out sentences."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from leyden import ranks
from leyden.exhibits import Exhibit, Table, Tree, Trees
from leyden.models.parser import metrics
from leyden.models.parser.decoding import Decoder, Parse
from leyden.models.parser.metrics import Punctuation, Row
from leyden.tasks.parser.conllu import BLANK, DEPREL, FORM, HEAD, UPOS, XPOS, Sentence

_TREES, _SAMPLES = 6, 2


class Results(NamedTuple):
    """What a pass found."""

    scores: dict[str, float]
    protocol: dict[str, str]
    samples: list[dict[str, str]]
    exhibits: list[Exhibit]


class Evaluation:
    """Counts whole numbers, so the scores are the same on any number of ranks."""

    def __init__(self, decoder: Decoder, skip: Punctuation) -> None:
        self.decoder, self.skip = decoder, skip
        self.counts = Counter[str]()
        self.by_label = Counter[tuple[str, str]]()
        self.trees: list[Tree] = []

    def add(self, sentences: Sequence[Sentence]) -> None:
        for sentence, (parse,) in zip(sentences, self.decoder.parses(sentences), strict=True):
            gold, columns = sentence.rows(), parse.columns
            self.counts.update(metrics.count(gold, columns, self.skip), sentences=1)
            for row, head, label in zip(gold, columns[HEAD], columns[DEPREL], strict=True):
                relation = row[DEPREL].partition(":")[0]
                self.by_label[relation, "gold"] += 1
                self.by_label[relation, "right"] += metrics.has_right_arc(row, head, label)
                self.by_label[label.partition(":")[0], "given"] += 1
            if len(self.trees) < _TREES:
                self.trees.append(tree(gold, parse))

    def finish(self) -> Results:
        """Join the ranks' counts. Every rank must call it."""
        counts, by_label = Counter[str](), Counter[tuple[str, str]]()
        shares = ranks.gather((self.counts, self.by_label, self.trees))
        for own_counts, own_labels, _ in shares:
            counts.update(own_counts)
            by_label.update(own_labels)
        trees = shares[0][2]
        skipped = f"skipped by {self.skip}" if self.skip != "none" else "counted"
        protocol = {
            "scoring": f"CoNLL 2018, gold tokens, predicted tags, punctuation {skipped}",
            "decoding": str(self.decoder),
            "size": f"{counts['sentences']:,} sentences, {counts['words']:,} words",
        }
        scores = metrics.scores(counts, self.decoder.network.config.tagset.columns)
        shown: list[Exhibit] = [Trees("Parses", trees), _relations(by_label)]
        return Results(scores, protocol, [_sample(each) for each in trees[:_SAMPLES]], shown)


def tree(rows: Sequence[Row], parse: Parse) -> Tree:
    """Return a parse for drawing, with the arcs marked that differ from the rows'."""
    columns = parse.columns
    arcs = zip(rows, columns[HEAD], columns[DEPREL], strict=True)
    return Tree(
        words=[row[FORM] for row in rows],
        tags=columns.get(UPOS) or columns.get(XPOS) or [BLANK] * len(rows),
        heads=[int(head) for head in columns[HEAD]],
        labels=columns[DEPREL],
        wrong=[not metrics.has_right_arc(*arc) for arc in arcs],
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
