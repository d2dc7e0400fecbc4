"""Just enough CoNLL-U for both parsers to be given, and scored on, the same things."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Tree(NamedTuple):
    """A head is a word's number from 1, or 0 for the root."""

    words: list[str]
    heads: list[int]
    labels: list[str]


def tree(block: str) -> Tree:
    rows = [line.split("\t") for line in block.split("\n")]
    rows = [row for row in rows if row[0].isdigit()]
    return Tree([x[1] for x in rows], [int(x[6]) for x in rows], [x[7] for x in rows])


def read(folder: str, split: str) -> list[Tree]:
    text = Path(folder, f"{split}.conllu").read_text("utf-8")
    return [tree(block) for block in text.strip().split("\n\n")]


def las(gold: Iterable[Tree], found: Iterable[Tree]) -> float:
    """Return the labelled attachment score, without subtypes, as CoNLL 2018 counts it."""
    marks = [a == b for pair in zip(gold, found, strict=True) for a, b in _arcs(*pair)]
    return sum(marks) / len(marks)


def _arcs(*trees: Tree) -> Iterable[tuple[tuple[int, str], ...]]:
    arcs = (zip(x.heads, (y.partition(":")[0] for y in x.labels), strict=True) for x in trees)
    return zip(*arcs, strict=True)
