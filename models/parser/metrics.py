"""Counting right words as the CoNLL 2018 shared task's scorer does, given gold tokens.

What the gold sentence does not annotate is not scored. But a word that has a UPOS counts as
annotated in every column of lemmas or tags that its file uses, as it does for that scorer.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from functools import lru_cache
from typing import Literal

from leyden.models.parser.attributes import is_punctuation
from leyden.tasks.parser.conllu import (
    BLANK,
    DEPREL,
    FEATS,
    FORM,
    HEAD,
    LEMMA,
    MISSING,
    UPOS,
    XPOS,
    Sentence,
)

Punctuation = Literal["none", "upos", "xpos", "xpos_and_brackets", "form"]
Row = Sequence[str]

TAGGING = {UPOS: "upos", XPOS: "xpos", FEATS: "ufeats", LEMMA: "lemmas"}
METRICS = (*TAGGING.values(), "uas", "las")
# The features that the scorer compares: the universal ones of UD 2.2.
_UNIVERSAL = frozenset(
    "PronType NumType Poss Reflex Foreign Abbr Gender Animacy Number Case Definite Degree "  # noqa: SIM905
    "VerbForm Mood Tense Aspect Voice Evident Polarity Person Polite".split()
)
_MARKS = set(",:.'`\"")
_BRACKETS = ("-LRB-", "-RRB-", "(", ")")
SKIPPED: dict[str, Callable[[Row], bool]] = {
    "none": lambda row: False,
    "upos": lambda row: row[UPOS] == "PUNCT",
    "xpos": lambda row: set(row[XPOS]) <= _MARKS,
    "xpos_and_brackets": lambda row: set(row[XPOS]) <= _MARKS or row[XPOS] in _BRACKETS,
    "form": lambda row: all(map(is_punctuation, row[FORM])),
}


def has_right_arc(row: Row, head: str, label: str) -> bool:
    """Whether the head and the universal part of the label are the gold row's."""
    return _same_head(row, head) and row[DEPREL].partition(":")[0] == label.partition(":")[0]


def has_wrong_arc(row: Row, head: str, label: str) -> bool:
    """Whether the gold row says otherwise, as far as it is annotated."""
    if row[DEPREL] == BLANK:
        return row[HEAD] != BLANK and not _same_head(row, head)
    return row[HEAD] != BLANK and not has_right_arc(row, head, label)


class Gold:
    """The words of a sentence that each metric scores, and their gold values.

    Args:
        labelled: False for a model of an unlabelled treebank, whose LAS is its UAS.
    """

    def __init__(self, sentence: Sentence, skip: Punctuation, labelled: bool = True) -> None:
        self.rows, analyses = sentence.rows(), sentence.analyses()
        self.scored = {
            TAGGING[column]: [n for n, x in enumerate(analyses) if x[column - UPOS] != MISSING]
            for column in (UPOS, FEATS)
        }
        for column in (XPOS, LEMMA):
            rows = enumerate(self.rows if column in sentence.filled else ())
            self.scored[TAGGING[column]] = [n for n, x in rows if {x[column], x[UPOS]} != {BLANK}]
        arcs = [n for n, x in enumerate(self.rows) if x[HEAD] != BLANK and not SKIPPED[skip](x)]
        self.scored["uas"] = arcs
        self.scored["las"] = [n for n in arcs if not labelled or self.rows[n][DEPREL] != BLANK]

    def right(
        self, parse: Mapping[int, Sequence[str]], only: Container[int] | None = None
    ) -> dict[str, int]:
        """Return how many words are right, of all or of some, by each metric that is predicted."""
        rows, heads, labels, counts = self.rows, parse[HEAD], parse[DEPREL], {}
        scored = self.scored
        if only is not None:
            scored = {name: [n for n in words if n in only] for name, words in scored.items()}
        for column, name in TAGGING.items():
            if column in parse:
                agree, values = _AGREE.get(column, str.__eq__), parse[column]
                counts[name] = sum(agree(rows[n][column], values[n]) for n in scored[name])
        counts["uas"] = sum(_same_head(rows[n], heads[n]) for n in scored["uas"])
        counts["las"] = sum(has_right_arc(rows[n], heads[n], labels[n]) for n in scored["las"])
        return counts


def _same_head(row: Row, head: str) -> bool:
    return row[HEAD].lstrip("0") == head.lstrip("0")


@lru_cache(maxsize=1 << 14)
def _universal(feats: str) -> str:
    return "|".join(sorted(x for x in feats.split("|") if x.partition("=")[0] in _UNIVERSAL))


_AGREE: dict[int, Callable[[str, str], bool]] = {
    FEATS: lambda gold, ours: _universal(gold) == _universal(ours),
    LEMMA: lambda gold, ours: gold in (ours, BLANK),
}
