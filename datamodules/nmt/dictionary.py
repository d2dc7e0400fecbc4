"""`--data.lexicon_file`: the user's pairs of words."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import islice, permutations, product
from pathlib import Path

from leyden.datamodules.table import Separator, Table
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.nmt.subwords import normalise

_MOST_ROWS, _MOST_COLUMNS = 1_000_000, 8
_SIGNS: dict[Separator, str] = {"tab": "\t", "semicolon": ";", "comma": ","}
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
    candidates = [pairs for rows in _readings(path, reader) for pairs in _columns(rows, langs)]
    found = [sum(x in words[0] and y in words[1] for x, y in pairs) for pairs in candidates]
    require(
        any(found),
        f"{path} has no pair of words that stand in the {langs[0]} and {langs[1]} texts. Write a "
        "word and its translation on each line, with a tab between them.",
    )
    pairs = candidates[found.index(max(found))]
    # A pair that neither text has is as likely a title, and could be of no use in training.
    return list(dict.fromkeys((x, y) for x, y in pairs if x in words[0] or y in words[1]))


def _columns(cells: list[list[str]], langs: Sequence[str]) -> Iterator[list[tuple[str, str]]]:
    """Yield the pairs that each choice of two columns gives."""
    rows = [[_senses(cell) for cell in row[:_MOST_COLUMNS]] for row in cells]
    codes = [[lang.lower()] for lang in langs]
    choices = list(permutations(range(max(map(len, rows), default=0)), 2))
    if header := next((row for row in rows[:5] if all(x in row for x in codes)), None):
        rows = rows[rows.index(header) + 1 :]
        choices = [(header.index(codes[0]), header.index(codes[1]))]
    for first, second in choices:
        whole = (row for row in rows if len(row) > max(first, second))
        yield [pair for row in whole for pair in product(row[first], row[second])]


def _readings(path: Path, reader: TextReader) -> list[list[list[str]]]:
    """Return the rows' cells. Of commas and semicolons, either may part the senses of a cell."""
    lines = [x for x in islice(reader.lines(path), _MOST_ROWS + 1) if x.strip()]
    require(len(lines) <= _MOST_ROWS, f"{path} has over {_MOST_ROWS:,} rows; keep the commonest.")

    def most(pattern: str | re.Pattern[str]) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in lines) > len(lines)

    if most(_TYPED) and not most("\t"):
        return [[_TYPED.split(line) for line in lines]]
    separators = [name for name, sign in _SIGNS.items() if most(sign)]
    if not separators:
        return [[line.split() for line in lines]]
    readings = []
    for separator in separators[:1] if separators[0] == "tab" else separators:
        try:
            readings.append([fields for _, fields in Table(path, reader, 2, separator)])
        except UserError:
            if separator == separators[-1] and not readings:
                raise
    return readings


def _senses(cell: str) -> list[str]:
    """Return a cell's single words. Phrases are passed over, since the lexicon is of words."""
    text = _REMARK.sub("", normalise(cell).lower().replace("\u2019", "'"))
    senses = (each.strip(' "') for each in _BETWEEN_SENSES.split(text))
    return [each for each in senses if each and " " not in each]
