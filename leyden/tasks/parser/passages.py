"""Telling the line ends that wrapping may have made from those that a writer meant.

This goes by layout alone, so it needs no model and holds few lines at a time. A segmenter then
decides whether a passage of several lines is wrapped prose after all, or a list.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, pairwise

from leyden.tasks.parser.typography import is_unspaced

_WINDOW = 200  # lines that are judged together
_NARROWEST, _WIDEST = 30, 160
_FULL = 0.9  # of the width, since some editors break early to even their lines out
# A passage this long ends at the next line that seems to end a sentence, or at ten times this.
_LONG = 5000
_FULL_STOPS = tuple(".!?\u3002\u0964\u061f")


class Passage(str):
    """Lines that are known to be plain text, and its number in the whole input, from 1."""

    number: int

    @classmethod
    def of(cls, lines: Sequence[str], number: int) -> "Passage":
        passage = cls("\n".join(lines))
        passage.number = number
        return passage


class TokenLine:
    """A sentence's tokens, and its number in the whole input, from 1.

    It is no list, since Lightning rebuilds those in a batch, and would lose the number.
    """

    __slots__ = ("number", "tokens")

    def __init__(self, tokens: Iterable[str], number: int) -> None:
        self.tokens, self.number = list(tokens), number

    def __len__(self) -> int:
        return len(self.tokens)


def passages(lines: Iterable[str]) -> Iterator[list[str]]:
    """Yield each run of lines that may be one wrapped paragraph. Blank lines yield nothing."""
    for has_text, block in groupby((line.rstrip() for line in lines), bool):
        if has_text:
            yield from _of_block(block)


def unwrapped(lines: Sequence[str]) -> str:
    """Return the one line that was wrapped into these."""
    lines = [line.strip() for line in lines]
    return "".join(line + _joint(line, then) for line, then in pairwise(lines)) + lines[-1]


def _joint(line: str, following: str) -> str:
    """Wrapping breaks at a space, after a hyphen, or anywhere in a script without spaces."""
    after_hyphen = line[-1] == "-" and line[-2:-1].isalnum() and following[0].isalnum()
    return "" if after_hyphen or (is_unspaced(line[-1]) and is_unspaced(following[0])) else " "


def _of_block(lines: Iterator[str]) -> Iterator[list[str]]:
    passage, size, window = [next(lines)], 0, list[str]()
    in_lower_case = passage[0].lstrip()[0].islower()
    while more := list(islice(lines, _WINDOW)):
        window = [*(window[-_WINDOW // 2 :] or passage), *more]  # so that a short rest has company
        for line, is_soft in zip(
            more, _soft_breaks(window, in_lower_case)[-len(more) :], strict=True
        ):
            size += len(passage[-1])
            ended = passage[-1].endswith(_FULL_STOPS) and not line.lstrip()[0].islower()
            if not is_soft or size > (_LONG if ended else 10 * _LONG):
                yield passage
                passage, size = [], 0
            passage.append(line)
    yield passage


def _soft_breaks(lines: Sequence[str], in_lower_case: bool) -> list[bool]:
    """Say of each line but the last whether wrapping may have ended it.

    Args:
        in_lower_case: The block starts so, and another line that does is then no sign of anything.
    """
    # A line that cannot be broken, such as an address, may stick out past the width.
    breakable = [x for x in lines if " " in x.lstrip() or is_unspaced(x[-1])]
    width = max(map(len, breakable), default=0)
    pairs = [(line, following.lstrip()) for line, following in pairwise(lines)]
    if not 0 < width <= _WIDEST:
        return [False] * len(pairs)
    is_wide = max(map(len, lines)) >= _NARROWEST or is_unspaced(lines[0][-1])
    full = [is_wide and len(x) + 1 + _first_word(then) > _FULL * width for x, then in pairs]
    run_on = [(x[-1].isalpha() or x[-1] == ",") and then[0].islower() for x, then in pairs]
    # Where paragraphs have no blank line between them, many lines are short.
    is_wrapped = 2 * sum(full) >= len(pairs) or sum(full) >= max(5, len(pairs) / 5)
    is_ragged = 2 * sum(run_on) > len(pairs) and not in_lower_case
    return [(is_wrapped or is_ragged) and (a or b) for a, b in zip(full, run_on, strict=True)]


def _first_word(line: str) -> int:
    return 1 if is_unspaced(line[0]) else len(line.split(" ", 1)[0])
