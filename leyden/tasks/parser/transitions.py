"""Transition systems whose states advance many at a time, a row each.

Arc-standard parsing is Nivre 2004, and its swap action Nivre 2009. Words count from 1.
"""

import copy
from typing import Self

import numpy as np

NOWHERE, ROOT = -1, 0
SHIFT = 0
HISTORY = 4  # actions that a state remembers
Array = np.ndarray


class States:
    """Sentences that are read from left to right, each action giving the next word a label.

    This is all that a tagger needs.

    Attributes:
        front: The place of the first unread word.
        labels: `[rows, longest + 2]`: each word's label, or -1. Index NOWHERE reads the spare
            last column, which stays -1.
        history: The latest actions, newest first, or -1.
    """

    def __init__(self, lengths: Array) -> None:
        self.lengths = np.asarray(lengths, dtype=np.int64)
        self.front = np.ones_like(self.lengths)
        self.labels = np.full((len(lengths), self.lengths.max() + 2), -1, dtype=np.int32)
        self.history = np.full((len(lengths), HISTORY), -1, dtype=np.int32)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def done(self) -> Array:
        return self.front > self.lengths

    def take(self, rows: Array) -> Self:
        """Return a copy of some rows, which may repeat."""
        taken = copy.copy(self)
        vars(taken).update({name: array[rows] for name, array in vars(self).items()})
        return taken

    def unread(self, index: int) -> Array:
        """Return each row's b0, b1 and so on."""
        return np.where(self.front + index <= self.lengths, self.front + index, NOWHERE)


class ParserStates(States):
    """A parser's states.

    Attributes:
        order: The stack is `order[:depth]`, and the unread words are `order[front:]`.
        heads: Each word's head, or NOWHERE while it has none.
    """

    def __init__(self, lengths: Array) -> None:
        super().__init__(lengths)
        self.depth = np.ones_like(self.lengths)
        self.heads = np.full_like(self.labels, NOWHERE)
        self.order = np.tile(np.arange(self.labels.shape[1], dtype=np.int32), (len(self), 1))

    @property
    def done(self) -> Array:
        return (self.front > self.lengths) & (self.depth == 1)

    def unread(self, index: int) -> Array:
        return self._at(super().unread(index))

    def stacked(self, index: int) -> Array:
        """Return each row's s0, s1 and so on."""
        return self._at(np.maximum(self.depth - 1 - index, NOWHERE))

    def _at(self, places: Array) -> Array:
        row_starts = np.arange(0, self.order.size, self.order.shape[1])
        return np.where(places >= 0, self.order.take(row_starts + places), NOWHERE)


class TaggerSystem:
    """One action for each tag."""

    def __init__(self, actions: int) -> None:
        self.actions = actions

    def start(self, lengths: Array) -> States:
        return States(lengths)

    def every_state(self, lengths: Array) -> States:
        """Return a row for each word of some sentences, for features that read no label."""
        states = States(np.zeros(lengths.sum(), dtype=np.int64))
        states.lengths = np.repeat(lengths, lengths)
        states.front = np.arange(len(states)) - np.repeat(np.cumsum(lengths) - lengths, lengths) + 1
        return states

    def legal(self, states: States) -> Array:
        """Return `[rows, actions]`. A finished row has no legal action."""
        return np.broadcast_to(~states.done[:, None], (len(states), self.actions))

    def apply(self, states: States, actions: Array, rows: Array | None = None) -> None:
        """Take a legal action in some rows, in place; by default, in all that have not finished."""
        rows = _remembered(states, actions, rows)
        states.labels[rows, states.front[rows]] = actions[rows]
        states.front[rows] += 1


class ArcStandard:
    """Shift is action 0; with label l, left is 1 + 2l and right is 2 + 2l. Any swap comes last.

    The root gets its one dependent by the last action, so every legal sequence builds a tree.

    Args:
        of_root: For each label, whether the root's arc may have it.
        of_words: Likewise for arcs between words.
        swaps: Add an action that puts s1 back among the unread words, so that arcs can cross.
    """

    def __init__(self, of_root: Array, of_words: Array, swaps: bool) -> None:
        self.of_root, self.of_words = of_root, of_words
        self.swaps, self.swap = swaps, 1 + 2 * len(of_root)
        self.actions = self.swap + swaps
        # A row for each answer to the four questions in `legal`.
        answers = np.arange(16)[:, None]
        self._legal = np.zeros((16, self.actions), dtype=bool)
        self._legal[:, :1] = answers & 1
        self._legal[:, 1 : self.swap] = (answers & 2 > 0) & np.repeat(of_words, 2)
        self._legal[:, 2 : self.swap : 2] |= (answers & 4 > 0) & of_root
        self._legal[:, self.swap :] = answers & 8

    def start(self, lengths: Array) -> ParserStates:
        return ParserStates(lengths)

    def legal(self, states: States) -> Array:
        """Return `[rows, actions]`. A finished row has no legal action."""
        assert isinstance(states, ParserStates)
        has_input, has_two_words = states.front <= states.lengths, states.depth >= 3
        answers = has_input + 2 * has_two_words + 4 * ((states.depth == 2) & ~has_input)
        if self.swaps:  # no pair swaps twice, so parsing ends
            answers += 8 * (has_two_words & (states.stacked(1) < states.stacked(0)))
        return self._legal.take(answers, 0)

    def apply(self, states: States, actions: Array, rows: Array | None = None) -> None:
        """Take a legal action in some rows, in place; by default, in all that have not finished."""
        assert isinstance(states, ParserStates)
        order, depth, front = states.order, states.depth, states.front
        live = _remembered(states, actions, rows)
        shifts = actions[live] == SHIFT
        rows = live[shifts]
        order[rows, depth[rows]] = order[rows, front[rows]]
        depth[rows] += 1
        front[rows] += 1

        rows = live[~shifts]
        action = actions[rows]
        top, second = order[rows, depth[rows] - 1], order[rows, depth[rows] - 2]
        keeps_top = action % 2 == 1  # left, and swap
        stays, leaves = np.where(keeps_top, top, second), np.where(keeps_top, second, top)
        order[rows, depth[rows] - 2] = stays
        depth[rows] -= 1
        arcs = action != self.swap
        states.heads[rows[arcs], leaves[arcs]] = stays[arcs]
        states.labels[rows[arcs], leaves[arcs]] = (action[arcs] - 1) // 2
        if not arcs.all():
            rows = rows[~arcs]
            front[rows] -= 1
            order[rows, front[rows]] = leaves[~arcs]


TransitionSystem = TaggerSystem | ArcStandard


def _remembered(states: States, actions: Array, rows: Array | None) -> Array:
    """Add actions to the history of the rows that take them, and return those rows."""
    rows = np.flatnonzero(~states.done) if rows is None else rows
    states.history[rows, 1:] = states.history[rows, :-1]
    states.history[rows, 0] = actions[rows]
    return rows
