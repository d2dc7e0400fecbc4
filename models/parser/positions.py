"""Paths from a state to a word, such as `s1.left.next`, followed for many states at once."""

import re

import numpy as np

from leyden.errors import UserError, suggestion
from leyden.tasks.parser.transitions import NOWHERE, Array, ParserStates, States

# Where a path starts, and then its steps.
Position = tuple[str, ...]

_STEPS = ("left", "right", "next", "previous", "head")
_ORIGIN = re.compile(r"[sb][0-9]{1,3}")
_OFFSET = re.compile(r"[-+]?[0-9]{1,3}")
_RANGE = re.compile(r"([sb]?)([-+]?[0-9]{1,3})\.\.([-+]?[0-9]{1,3})")
_DEPENDENTS = [
    f"{origin}.{path}"
    for origin in ("s0", "s1")
    for path in ("left", "left.next", "left.left", "right", "right.previous", "right.right")
]


def parse(text: str, option: str) -> list[Position]:
    """Return the positions that one word of a template stands for."""
    if text == "dependents":
        return [tuple(path.split(".")) for path in _DEPENDENTS]
    if (span := _RANGE.fullmatch(text)) and int(span[2]) <= int(span[3]):
        numbers = range(int(span[2]), int(span[3]) + 1)
        return [each for number in numbers for each in parse(f"{span[1]}{number}", option)]
    origin, *steps = text.split(".")
    if _OFFSET.fullmatch(origin):
        origin, steps = "b0", [origin, *steps]
    wrong = [step for step in steps if step not in _STEPS and not _OFFSET.fullmatch(step)]
    if wrong or not _ORIGIN.fullmatch(origin):
        raise UserError(
            f"{option}: {text!r} is not a position such as s0, b0..3, -2, s1.left.next or "
            f"dependents. The steps are {', '.join(_STEPS)}, and offsets."
            + suggestion(wrong[0] if wrong else text, (*_STEPS, "dependents"))
        )
    return [(origin, *steps)]


def needs_a_stack(position: Position) -> bool:
    return position[0][0] == "s" or any(step in _STEPS for step in position)


class Locator:
    """Follows paths in one set of states. Paths that start alike share that work."""

    def __init__(self, states: States) -> None:
        self.states, self.rows = states, np.arange(len(states))
        self._found: dict[Position, Array] = {}
        self._dependents: dict[Position, Array] = {}

    def __getitem__(self, position: Position) -> Array:
        """Return each row's word there: a number from 1, ROOT or NOWHERE."""
        if position not in self._found:
            self._found[position] = self._follow(position)
        return self._found[position]

    def _follow(self, position: Position) -> Array:
        states, start, step = self.states, position[:-1], position[-1]
        if not start and step[0] == "b":
            return states.unread(int(step[1:]))
        if start and step not in _STEPS:
            word = self[start] + int(step)
            return np.where(
                (self[start] > 0) & (word > 0) & (word <= states.lengths), word, NOWHERE
            )
        assert isinstance(states, ParserStates)
        if not start:
            return states.stacked(int(step[1:]))
        word = self[start]
        if step == "head":
            return states.heads[self.rows, word]
        if step in ("left", "right"):
            found = self._outermost(self._dependents_of(start, states), step == "left")
            return np.where(found < word if step == "left" else found > word, found, NOWHERE)
        # A sibling is the nearest word with the same head, so it may lie on the head's other side.
        is_dependent = len(start) > 1 and start[-1] in ("left", "right")
        siblings = self._dependents_of(start[:-1] if is_dependent else (*start, "head"), states)
        columns = np.arange(siblings.shape[1])
        beyond = columns > word[:, None] if step == "next" else columns < word[:, None]
        return np.where(word > 0, self._outermost(siblings & beyond, step == "next"), NOWHERE)

    def _dependents_of(self, position: Position, states: ParserStates) -> Array:
        if position not in self._dependents:
            word = self[position]
            # A word with no head yet is nobody's dependent, not even nowhere's.
            wanted = np.where(word == NOWHERE, NOWHERE - 1, word).astype(states.heads.dtype)
            self._dependents[position] = states.heads == wanted[:, None]
        return self._dependents[position]

    def _outermost(self, marked: Array, first: bool) -> Array:
        found = marked.argmax(1) if first else marked.shape[1] - 1 - marked[:, ::-1].argmax(1)
        return np.where(marked[self.rows, found], found, NOWHERE)
