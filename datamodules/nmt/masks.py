"""Vocabulary masks: the subwords that a translation into a language may hold."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from leyden.errors import require
from leyden.io.text import TextReader
from leyden.tasks.nmt.subwords import Subwords

_LINES_AT_ONCE = 10_000


def count_text(lines: Iterable[str], subwords: Subwords) -> Counter[int]:
    """Count the subwords of some text."""
    counts, rest = Counter[int](), iter(lines)
    while sentences := subwords.encode(list(islice(rest, _LINES_AT_ONCE))):
        counts.update(index for ids in sentences for index in ids)
    return counts


def count_listed(path: Path, reader: TextReader, subwords: Subwords) -> Counter[int]:
    """Count the subwords that spell a list of `word count` lines."""
    counts = Counter[int]()
    for number, line in enumerate(reader.lines(path), 1):
        if fields := line.rsplit(None, 1):
            require(
                len(fields) == 2 and fields[1].isdecimal(),
                f"{path}, line {number}: expected a word, then its count.",
            )
            for index in subwords.encode(fields[:1])[0]:
                counts[index] += int(fields[1])
    return counts


def serialised(counts: Counter[int], least: int, lang: str) -> str:
    """Return the ids that are common enough, as a checkpoint stores them."""
    kept = sorted(index for index, count in counts.items() if count >= least)
    require(kept, f"No subword of {lang} is seen --data.mask_min_count {least} times; lower it.")
    return " ".join(map(str, kept))
