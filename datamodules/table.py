"""The fields of a text table, whatever separates them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from leyden.errors import UserError, require
from leyden.io.text import TextReader

Separator = Literal["auto", "tab", "comma", "semicolon", "space"]
Row = tuple[int, list[str]]

_CHARACTERS = {"tab": "\t", "comma": ",", "semicolon": ";"}
_LINES_TO_SNIFF = 1000
_WORD = re.compile(r"[^ \t]+")  # str.split would also cut names at no-break spaces and U+2028


class Table:
    """Yields the line number and fields of each row that is not blank.

    Args:
        width: The fewest fields that a sound row has.
        separator: The value of --data.separator; None for files that it does not apply to.
        narrower: The `width` to use instead, if no line has that many fields but most have these.

    Attributes:
        separator: Once reading has started, the one in use.
        skipped: The number of blank rows. Readers add the rows that they leave out.
    """

    def __init__(
        self,
        path: Path,
        reader: TextReader,
        width: int,
        separator: Separator | None = None,
        narrower: int | None = None,
    ) -> None:
        self.path, self.reader, self.width, self._given = path, reader, width, separator
        self._narrower = narrower
        self.separator: str = "auto"
        self.skipped: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Row]:
        lines = enumerate(self.reader.lines(self.path), 1)
        start = list(islice(lines, _LINES_TO_SNIFF))
        sample = [line for _, line in start if line.strip()]
        self.separator = separator = self._separator(sample)
        spaced = self._is_spaced(sample)
        for number, line in chain(start, lines):
            try:
                fields = _fields(line, separator, spaced)
            except csv.Error:
                raise UserError(
                    f"{self.path}, line {number}: a quotation mark is unclosed, or text follows "
                    'it. Keep each row on one line, and inside a quoted field write "".'
                ) from None
            if "".join(fields).strip():
                yield number, fields
            else:
                self.skipped["blank"] += 1

    def _separator(self, lines: list[str]) -> str:
        if self._given is not None and self._given != "auto":
            return self._given
        fitting = _fitting(lines, self.width)
        if self._narrower and 2 * max(fitting.values()) <= len(lines):
            narrow = _fitting(lines, self._narrower)
            # Tabs count even if a few lines have enough commas, which names may hold.
            found = max(narrow.values()) if not any(fitting.values()) else narrow["tab"]
            if 2 * found > len(lines) and not fitting["tab"]:
                self.width, fitting = self._narrower, narrow
        best = max(fitting, key=fitting.__getitem__)
        require(
            fitting[best] or not lines or self._given is None,
            f"{self.path}, line 1: no line has {self.width} fields between tabs, commas or "
            "semicolons. If spaces separate them, give --data.separator space.",
        )
        if 2 * fitting["tab"] >= fitting[best]:  # names hold commas far more often than tabs
            return "tab"
        if fitting["comma"] != fitting["semicolon"]:
            return best
        raise UserError(
            f"{self.path}, line 1: either commas or semicolons may separate its fields. "
            + ("Give --data.separator comma or semicolon." if self._given else "Use tabs.")
        )

    def _is_spaced(self, lines: list[str]) -> bool:
        """In a file typed as `a, b, c`, the spaces are no part of the names."""
        if self.separator not in ("comma", "semicolon"):
            return False
        rows = (_lenient_fields(line, self.separator)[1 : self.width] for line in lines)
        spaced = [all(x.startswith(" ") for x in row) for row in rows if len(row) == self.width - 1]
        return 2 * sum(spaced) > len(spaced)


def trimmed(fields: list[str]) -> list[str]:
    """Drop the empty fields that spreadsheets leave at the end of a row."""
    count = len(fields)
    while count and not fields[count - 1].strip():
        count -= 1
    return fields[:count]


def _fitting(lines: list[str], width: int) -> dict[str, int]:
    """Return how many of the lines have enough fields under each separator."""
    return {
        name: sum(len(_lenient_fields(line, name)) >= width for line in lines)
        for name in _CHARACTERS
    }


def _fields(line: str, separator: str, spaced: bool = False) -> list[str]:
    if separator == "space":
        return _WORD.findall(line)
    character = _CHARACTERS[separator]
    if separator == "tab" or not (spaced or '"' in line):
        return line.split(character)
    # The csv module would end the row at a lone CR. No line holds a NUL.
    rows = csv.reader(
        [line.replace("\r", "\0")], delimiter=character, skipinitialspace=spaced, strict=True
    )
    return [field.replace("\0", "\r") for field in next(rows)]


def _lenient_fields(line: str, separator: str) -> list[str]:
    try:
        return _fields(line, separator)
    except csv.Error:
        return []
