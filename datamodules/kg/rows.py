"""The rows of a file of triples, however it is separated and whatever stands above them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from leyden.errors import UserError, require
from leyden.text import TextReader

Separator = Literal["auto", "tab", "comma", "semicolon", "space"]
Columns = Literal["hrt", "htr", "rht", "rth", "thr", "trh"]
Row = tuple[int, list[str]]

_CHARACTERS = {"tab": "\t", "comma": ",", "semicolon": ";", "space": " "}
_LINES_TO_SNIFF = 1000
_MOST_TITLES = 10
_COLUMN_NAMES = (
    "h s head source src subject subj from start e1 entity1 node1",
    "r p relation rel relationship predicate pred property edge link type label",
    "t o tail target dst tgt destination object obj to end e2 entity2 node2",
)
_ROLES = {name: role for role, names in enumerate(_COLUMN_NAMES) for name in names.split()}


@dataclass(frozen=True)
class Layout:
    """What the user has said of the files. See `TripleData`."""

    separator: Separator = "auto"
    header: bool | None = None
    columns: Columns = "hrt"


def role_of(field: str) -> int | None:
    """Return 0, 1 or 2 for a usual name of the head, relation or tail column, as in `head_id`."""
    word = re.sub(r"[\W_]", "", field.casefold())
    return _ROLES.get(word, _ROLES.get(re.sub(r"(id|name|label|entity|type)$", "", word)))


class Rows:
    """Yields (head, relation, tail) names.

    Attributes:
        skipped: The numbers of blank, title and header rows.
        header: The header's fields, if there is one.
        first: The first row that is not a title, with its line.
    """

    def __init__(self, path: Path, reader: TextReader, layout: Layout) -> None:
        self.path, self.reader, self.layout = path, reader, layout
        self.skipped: Counter[str] = Counter()
        self.header: list[str] | None = None
        self.first: Row = (0, [])
        self._order, self._width = [layout.columns.index(role) for role in "hrt"], 3

    def __iter__(self) -> Iterator[tuple[str, str, str]]:
        lines = enumerate(self.reader.lines(self.path), 1)
        start = list(islice(lines, _LINES_TO_SNIFF))
        self.separator = self._separator([line for _, line in start if line.strip()])
        rows = self._below_heading(self._split(chain(start, lines)))
        (head, relation, tail), width, header = self._order, self._width, self.header
        for number, fields in rows:
            if len(fields) != width or "" in fields:
                fields = self._mended(number, fields)
            if fields == header:  # files that have been joined
                self.skipped["header"] += 1
            else:
                yield fields[head], fields[relation], fields[tail]

    def _separator(self, lines: list[str]) -> str:
        if self.layout.separator != "auto":
            return self.layout.separator
        fitting = {
            name: sum(len(_lenient_fields(line, name)) >= 3 for line in lines)
            for name in ("tab", "comma", "semicolon")
        }
        best = max(fitting, key=fitting.__getitem__)
        require(
            fitting[best] or not lines,
            f"{self.path}, line 1: no line has three fields between tabs, commas or semicolons. "
            "If spaces separate them, give --data.separator space.",
        )
        if 2 * fitting["tab"] >= fitting[best]:  # names hold commas far more often than tabs
            return "tab"
        require(
            fitting["comma"] != fitting["semicolon"],
            f"{self.path}, line 1: either commas or semicolons may separate its fields. "
            "Give --data.separator comma or semicolon.",
        )
        return best

    def _split(self, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
        character, quotes = _CHARACTERS[self.separator], self.separator in ("comma", "semicolon")
        for number, line in lines:
            if not line.replace(character, "").strip():
                self.skipped["blank"] += 1
            elif quotes and '"' in line:
                try:
                    yield number, _quoted_fields(line, character)
                except csv.Error:
                    raise UserError(
                        f"{self.path}, line {number}: a quotation mark is unclosed, or text "
                        'follows it. Inside a quoted name write "", or separate names by tabs.'
                    ) from None
            else:
                yield number, line.split() if character == " " else line.split(character)

    def _below_heading(self, rows: Iterator[Row]) -> Iterator[Row]:
        top = list(islice(rows, _MOST_TITLES + 1))
        full = (at for at, (_, fields) in enumerate(top) if len(_trimmed(fields)) >= 3)
        at = next(full, None)
        if at is None:
            return chain(top, rows)
        self.first = top[at]
        fields = self.first[1]
        roles = [role_of(field) for field in fields]
        named = all(roles.count(role) == 1 for role in range(3))
        if named if self.layout.header is None else self.layout.header:
            self.header = fields = _trimmed(fields)
            self.skipped["header"] += 1
            if named:
                self._order, self._width = [roles.index(role) for role in range(3)], len(fields)
        elif any(len(_trimmed(fields)) > 1 for _, fields in top[:at]):
            return chain(top, rows)  # a triple that lacks a field is no title
        self.skipped["title"] += at
        return chain(top[at + (self.header is not None) :], rows)

    def _mended(self, number: int, fields: list[str]) -> list[str]:
        """Drop the empty fields that spreadsheets leave at the end, or say what is wrong."""
        where, count = f"{self.path}, line {number}", len(_trimmed(fields))
        require(
            max(self._order) < len(fields) and count <= self._width,
            f"{where}: {count} {self.separator}-separated field{'s' * (count != 1)}, "
            f"not {self._width}. Mend the line"
            + (", or name the columns in a first row: head, relation, tail." if count > 3 else "."),
        )
        for role, column in zip(("head", "relation", "tail"), self._order, strict=True):
            require(fields[column], f"{where}: the {role} is empty. Mend the line.")
        return fields[: self._width]


def _trimmed(fields: list[str]) -> list[str]:
    count = len(fields)
    while count and not fields[count - 1].strip():
        count -= 1
    return fields[:count]


def _quoted_fields(line: str, character: str) -> list[str]:
    # The csv module would end the row at a lone CR. No line holds a NUL.
    fields = next(csv.reader([line.replace("\r", "\0")], delimiter=character, strict=True))
    return [field.replace("\0", "\r") for field in fields]


def _lenient_fields(line: str, separator: str) -> list[str]:
    if separator == "tab":
        return line.split("\t")
    try:
        return _quoted_fields(line, _CHARACTERS[separator])
    except csv.Error:
        return []
