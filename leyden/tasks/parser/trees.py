"""Dependency trees as lists: `heads[i]` is the head of word `i + 1`, and 0 is the root."""

from collections.abc import Sequence

import numpy as np

NO_HEAD = -1  # the word's head was not annotated


def fault(heads: Sequence[int]) -> str | None:
    """Say why the heads that are given cannot be part of one tree, if they cannot."""
    if max(heads) > len(heads):
        return "a head past its last word"
    if len(_from_the_top([max(head, 0) for head in heads])) < len(heads):
        return "a cycle"
    return "several roots" if heads.count(0) > 1 else None


def completed(heads: Sequence[int]) -> list[int]:
    """Give each word that has no head a placeholder, which crosses no arc if that can be avoided.

    The placeholder is the dependent of the narrowest arc over the word, or else the root's.
    """
    if NO_HEAD not in heads:
        return list(heads)
    tree, words = np.array(heads), np.arange(1, len(heads) + 1)
    tops = words.copy()  # the top of the fragment that each word is in
    for word in _from_the_top([max(head, 0) for head in heads]):
        if heads[word - 1] > 0:
            tops[word - 1] = tops[heads[word - 1] - 1]

    def arcs_over(word: int) -> np.ndarray:
        return np.asarray((tree != NO_HEAD) & ((tree - word) * (words - word) < 0))

    if 0 not in heads:
        headless = words[tree == NO_HEAD].tolist()
        tree[max(headless, key=lambda x: (not arcs_over(x).any(), (tops == x).sum())) - 1] = 0
    for word in words[tree == NO_HEAD].tolist():
        over = np.flatnonzero(arcs_over(word) & (tops != word))
        head = over[np.abs(tree - words)[over].argmin()] if len(over) else (tree == 0).argmax()
        tree[word - 1], tops[tops == word] = head + 1, tops[head]
    return list(tree.tolist())


def dependents(heads: Sequence[int]) -> list[list[int]]:
    """Return the root's dependents, and then each word's, from left to right."""
    found: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word, head in enumerate(heads, 1):
        found[head].append(word)
    return found


def projective_order(heads: Sequence[int]) -> list[int]:
    """Return each word's place, from 1, once every subtree has been made contiguous."""
    below, places = dependents(heads), [0] * (len(heads) + 1)
    pending, count = [(0, False)], 0
    while pending:
        word, opened = pending.pop()
        if opened:
            places[word], count = count, count + 1
        else:
            pending += [(x, x == word) for x in sorted([word, *below[word]], reverse=True)]
    return places[1:]


def is_projective(heads: Sequence[int]) -> bool:
    return projective_order(heads) == list(range(1, len(heads) + 1))


def lifted(heads: Sequence[int]) -> list[int]:
    """Attach the deepest word with a crossed arc to its grandparent, until no arcs cross."""
    heads, words = list(heads), np.arange(1, len(heads) + 1)
    while True:
        left, right = np.minimum(heads, words), np.maximum(heads, words)
        overlaps = (left[:, None] < left) & (left < right[:, None]) & (right[:, None] < right)
        crossed = overlaps.any(0) | overlaps.any(1)
        if not crossed.any():
            return heads
        depths = [0] * (len(heads) + 1)
        for word in _from_the_top(heads):
            depths[word] = depths[heads[word - 1]] + 1
        # Whatever crosses an arc of the root or of its dependent is deeper, so one root remains.
        deepest = int(np.argmax(crossed * np.array(depths[1:])))
        heads[deepest] = heads[heads[deepest] - 1]


def _from_the_top(heads: Sequence[int]) -> list[int]:
    """Return the words that the root reaches, each after its head."""
    below, reached = dependents(heads), [0]
    for word in reached:
        reached += below[word]
    return reached[1:]
