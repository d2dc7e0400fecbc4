"""Cutting out the loops that a weak model falls into."""

from collections import Counter
from collections.abc import Iterator, Sequence

from leyden.tasks.nmt.subwords import Subwords

_LONGEST = 24  # subwords in one turn of a loop
_MOST_REPEATS = 3  # real text says a thing this often


def without_loops(output: list[int], source: Sequence[int], subwords: Subwords) -> list[int]:
    """Keep one turn of any words that repeat more than real text, and than the source's, do."""
    if max(Counter(output).values(), default=0) <= _MOST_REPEATS:
        return output
    allowed = max([_MOST_REPEATS, *(times + 1 for _, _, times in _repeats(source))])
    for start, size, times in _repeats(output):
        end = start + size * times
        # Digits and punctuation rightly repeat, as in 1,000,000,000,000.
        if times > allowed and any(map(str.isalpha, subwords.decode(output[start:end]))):
            return without_loops(output[: start + size] + output[end:], source, subwords)
    return output


def _repeats(ids: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Yield the start, the size and the number of turns of each block that follows itself."""
    for size in range(1, min(_LONGEST, len(ids) // 2) + 1):
        start = 0
        for at in range(len(ids) - size + 1):
            if at + size == len(ids) or ids[at] != ids[at + size]:
                if at - start >= size:
                    yield start, size, (at - start) // size + 1
                start = at + 1
