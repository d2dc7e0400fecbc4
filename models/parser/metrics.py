"""Counting right words as the CoNLL 2018 shared task's scorer does, given gold tokens."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Literal

from leyden.models.parser.attributes import is_punctuation
from leyden.tasks.parser.conllu import DEPREL, FEATS, FORM, HEAD, UPOS, XPOS

Punctuation = Literal["none", "upos", "xpos", "xpos_and_brackets", "form"]
Row = Sequence[str]

_TAGS = {UPOS: "upos", XPOS: "xpos", FEATS: "ufeats"}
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


def count(
    gold: Sequence[Row], parse: Mapping[int, Sequence[str]], skip: Punctuation
) -> Counter[str]:
    """Return a sentence's `words`, its scored `arcs`, and how many are right by each metric."""
    counts = Counter(words=len(gold))
    for column, name in _TAGS.items():
        if column in parse:
            key = _universal if column == FEATS else str
            pairs = zip(gold, parse[column], strict=True)
            counts[name] = sum(key(row[column]) == key(value) for row, value in pairs)
    for row, head, label in zip(gold, parse[HEAD], parse[DEPREL], strict=True):
        if not SKIPPED[skip](row):
            counts["arcs"] += 1
            counts["uas"] += _same_head(row, head)
            counts["las"] += has_right_arc(row, head, label)
    return counts


def scores(counts: Mapping[str, int], columns: Sequence[int]) -> dict[str, float]:
    """Return the shares that are right, of the predicted columns' tags and of arcs."""
    tags = {_TAGS[column]: counts[_TAGS[column]] / counts["words"] for column in columns}
    return tags | {name: counts[name] / max(1, counts["arcs"]) for name in ("uas", "las")}


def _same_head(row: Row, head: str) -> bool:
    return row[HEAD].lstrip("0") == head.lstrip("0")


@lru_cache(maxsize=1 << 14)
def _universal(feats: str) -> str:
    return "|".join(sorted(x for x in feats.split("|") if x.partition("=")[0] in _UNIVERSAL))
