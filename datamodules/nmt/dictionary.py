"""`--data.lexicon_file`: the user's pairs of words."""

import re
from collections.abc import Container, Sequence
from itertools import islice, permutations, product
from pathlib import Path

from leyden.datamodules.table import Table
from leyden.errors import require
from leyden.io.text import TextReader
from leyden.tasks.nmt.subwords import normalise

_MOST_ROWS, _MOST_COLUMNS = 1_000_000, 8
_BETWEEN_SENSES = re.compile(r"[,;/]")
_REMARK = re.compile(r"\([^()]*\)|\[[^][]*\]")
# For a file that is typed, and has one sign between a word and its translations.
_TYPED = re.compile(r"\s*(?:[=:|\u2192]>?|\s[-\u2013\u2014]+>?\s)\s*")


def read(
    path: Path, reader: TextReader, langs: Sequence[str], words: Sequence[Container[str]]
) -> list[tuple[str, str]]:
    """Return pairs of single, lowercased words, in the order of `langs`.

    The two columns are those whose words stand in the two corpora. So their order does not matter,
    and nor does a title or a further column. A header that names both languages decides instead.

    Args:
        words: Each corpus's lowercased words.
    """
    rows = [[_senses(cell) for cell in row[:_MOST_COLUMNS]] for row in _rows(path, reader)]
    codes = [[lang.lower()] for lang in langs]
    if header := next((row for row in rows[:5] if all(x in row for x in codes)), None):
        rows = rows[rows.index(header) + 1 :]
        choices = [tuple(map(header.index, codes))]
    else:
        choices = list(permutations(range(max(map(len, rows), default=0)), 2))
    candidates = [
        [pair for row in rows if len(row) > max(at) for pair in product(*(row[x] for x in at))]
        for at in choices
    ]
    found = [sum(x in words[0] and y in words[1] for x, y in pairs) for pairs in candidates]
    require(
        any(found),
        f"{path} has no pair of words that stand in the {langs[0]} and {langs[1]} texts. Write a "
        "word and its translation on each line, with a tab between them.",
    )
    pairs = candidates[found.index(max(found))]
    # A pair that neither text has is as likely a title, and could be of no use in training.
    return list(dict.fromkeys((x, y) for x, y in pairs if x in words[0] or y in words[1]))


def _rows(path: Path, reader: TextReader) -> list[list[str]]:
    lines = [x for x in islice(reader.lines(path), _MOST_ROWS + 1) if x.strip()]
    require(len(lines) <= _MOST_ROWS, f"{path} has over {_MOST_ROWS:,} rows; keep the commonest.")

    def most(pattern: str | re.Pattern[str]) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in lines) > len(lines)

    if most(_TYPED) and not most("\t"):
        return [_TYPED.split(line) for line in lines]
    if most("[\t,;]"):
        separator = "tab" if most("\t") else "semicolon" if most(";") else "comma"
        return [fields for _, fields in Table(path, reader, 2, separator)]  # type: ignore[arg-type]
    return [line.split() for line in lines]


def _senses(cell: str) -> list[str]:
    """Return a cell's single words. Phrases are passed over, since the lexicon is of words."""
    text = _REMARK.sub("", normalise(cell).lower().replace("\u2019", "'"))
    senses = (each.strip(' "') for each in _BETWEEN_SENSES.split(text))
    return [each for each in senses if each and " " not in each]
