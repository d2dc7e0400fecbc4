"""Which words of two segmentations of one text are the same, by the CoNLL 2018 task's rule.

Words match if they cover the same characters. The words of a multiword token have no characters
of their own, so around one they match by the longest common subsequence of their forms.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leyden.tasks.parser.conllu import Token
from leyden.tasks.parser.excerpts import size


class _Word(NamedTuple):
    """`start` and `end` are its token's, in the text without its spaces."""

    start: int
    end: int
    in_multiword: bool
    form: str


def aligned(gold: Sequence[Token], found: Sequence[Token]) -> Iterator[tuple[int, int]]:
    """Yield the numbers, from 0, of each gold word and found word that match."""
    ours, theirs = _words(found), _words(gold)
    g = f = 0
    while g < len(theirs) and f < len(ours):
        a, b = theirs[g], ours[f]
        if a.in_multiword or b.in_multiword:
            # An ordinary word that began before the multiword token is no part of its stretch.
            first_g = g + (not a.in_multiword and a.start < b.start)
            first_f = f + (not b.in_multiword and b.start < a.start)
            g, f = _past_stretch(theirs, ours, first_g, first_f, (a if a.in_multiword else b).end)
            for x, y in _common_subsequence(theirs[first_g:g], ours[first_f:f]):
                yield first_g + x, first_f + y
        elif a[:2] == b[:2]:
            yield g, f
            g, f = g + 1, f + 1
        elif a.start <= b.start:
            g += 1
        else:
            f += 1


def _words(tokens: Sequence[Token]) -> list[_Word]:
    words, start = [], 0
    for token in tokens:
        end, several = start + size(token), len(token[1]) > 1
        forms = token[1] if several else ["".join(token[0].split())]
        words += [_Word(start, end, several, form.lower()) for form in forms]
        start = end
    return words


def _past_stretch(
    gold: Sequence[_Word], found: Sequence[_Word], g: int, f: int, end: int
) -> tuple[int, int]:
    """Return each side's first word after a stretch, which each multiword token in it extends."""

    def is_inside(words: Sequence[_Word], number: int) -> bool:
        if number >= len(words):
            return False
        return words[number].start < end if words[number].in_multiword else words[number].end <= end

    while is_inside(gold, g) or is_inside(found, f):
        if g < len(gold) and (f >= len(found) or gold[g].start <= found[f].start):
            word, g = gold[g], g + 1
        else:
            word, f = found[f], f + 1
        end = max(end, word.end) if word.in_multiword else end
    return g, f


def _common_subsequence(gold: Sequence[_Word], found: Sequence[_Word]) -> Iterator[tuple[int, int]]:
    longest = [[0] * (len(found) + 1) for _ in range(len(gold) + 1)]  # from each pair on
    for g in reversed(range(len(gold))):
        for f in reversed(range(len(found))):
            both = (gold[g].form == found[f].form) * (1 + longest[g + 1][f + 1])
            longest[g][f] = max(both, longest[g + 1][f], longest[g][f + 1])
    g = f = 0
    while g < len(gold) and f < len(found):
        if gold[g].form == found[f].form:
            yield g, f
            g, f = g + 1, f + 1
        elif longest[g][f] == longest[g + 1][f]:
            g += 1
        else:
            f += 1
