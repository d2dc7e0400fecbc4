"""A tree as indented text."""

from leyden.exhibits import Tree
from leyden.tasks.parser import trees


def draw(tree: Tree) -> str:
    """Return a line for each word, below its head, with its number, tag and label."""
    below, lines = trees.dependents(tree.heads), []
    pending = [(word, "", "") for word in below[0]]
    while pending:
        word, own, inherited = pending.pop()
        parts = (tree.words[word - 1], tree.tags[word - 1], tree.labels[word - 1])
        lines.append(f"{own}{word} {' '.join(parts)}\n")
        for place, dependent in enumerate(reversed(below[word])):
            branch, stem = ("├─ ", "│  ") if place else ("└─ ", "   ")
            pending.append((dependent, inherited + branch, inherited + stem))
    return "".join(lines)
