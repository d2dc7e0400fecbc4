"""The actions that build a gold tree, swapping as late as Nivre, Kuhlmann and Hall 2009 do."""

from collections.abc import Sequence

import numpy as np

from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.parser import trees
from leyden.tasks.parser.transitions import NOWHERE, SHIFT, ArcStandard, Array

_WORDS_AT_ONCE = 50_000
Lists = Sequence[Sequence[int]]


def derive(system: ArcStandard, heads: Lists, labels: Lists) -> list[Array]:
    """Return each tree's actions. Without a swap action, the trees must be projective."""
    found: dict[int, Array] = {}
    for batch in batches_by_length([len(each) for each in heads], _WORDS_AT_ONCE):
        gold = [heads[i] for i in batch], [labels[i] for i in batch]
        actions, built = _follow(system, *gold, None)
        found.update(zip(batch, actions, strict=True))
        stuck = [row for row, tree in enumerate(gold[0]) if len(actions[row]) < 2 * len(tree)]
        if stuck:
            if not system.swaps:
                raise ValueError("A non-projective tree needs the swap action.")
            again = [gold[0][row] for row in stuck], [gold[1][row] for row in stuck]
            actions, _ = _follow(system, *again, _components(built[stuck]))
            found.update(zip((batch[row] for row in stuck), actions, strict=True))
    return [found[i] for i in range(len(heads))]


def _follow(
    system: ArcStandard, trees_: Lists, labels_: Lists, components: Array | None
) -> tuple[list[Array], Array]:
    """Return each row's actions and the heads that they gave. Only `components` allows swaps."""
    states = system.start(np.array([len(tree) for tree in trees_]))
    rows, width = np.arange(len(states)), states.heads.shape[1]
    heads, labels = _padded(trees_, width), _padded(labels_, width)
    awaited = np.zeros_like(heads)  # dependents that a word has yet to get
    np.add.at(awaited, (rows[:, None], heads), 1)
    if components is not None:
        places = _padded([trees.projective_order(tree) for tree in trees_], width)
    steps = []
    while (live := ~states.done).any():
        s0, s1, b0 = states.stacked(0), states.stacked(1), states.unread(0)
        right = live & (s1 >= 0) & (heads[rows, s0] == s1) & (awaited[rows, s0] == 0)
        left = live & (s1 > 0) & (heads[rows, s1] == s0) & (awaited[rows, s1] == 0)
        actions = np.where(live & (b0 != NOWHERE), SHIFT, -1)
        if components is not None:
            due = (b0 == NOWHERE) | (components[rows, s0] != components[rows, b0])
            actions[live & (s1 > 0) & (places[rows, s0] < places[rows, s1]) & due] = system.swap
        actions[left] = 1 + 2 * labels[rows, s1][left]
        actions[right] = 2 + 2 * labels[rows, s0][right]
        awaited[rows[left], s0[left]] -= 1
        awaited[rows[right], s1[right]] -= 1
        system.apply(states, actions, np.flatnonzero(actions >= 0))
        states.depth[actions < 0] = 1  # a row that is stuck ends here
        steps.append(actions)
    return [row[row >= 0].astype(np.int32) for row in np.stack(steps, 1)], states.heads


def _components(heads: Array) -> Array:
    """Return, for each word, the top of the piece that it joins without any swap."""
    tops = np.where(heads == NOWHERE, np.arange(heads.shape[1]), heads)
    while not np.array_equal(higher := np.take_along_axis(tops, tops, 1), tops):
        tops = higher
    return tops


def _padded(lists: Lists, width: int) -> Array:
    array = np.full((len(lists), width), NOWHERE, dtype=np.int64)
    for row, values in zip(array, lists, strict=True):
        row[1 : len(values) + 1] = values
    return array
