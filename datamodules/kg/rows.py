"""The rows of a file of triples, whatever stands above them and however its columns are ordered."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from leyden.datamodules.table import Row, Separator, Table, trimmed
from leyden.errors import UserError, require
from leyden.io.text import TextReader

Columns = Literal["hrt", "htr", "rht", "rth", "thr", "trh"]

_MOST_TITLES = 10
_ROLE_NAMES = ("head", "relation", "tail")
_COLUMN_NAMES = (
    "h s head source src subject subj from start e1 entity1 node1",
    "r p relation rel relationship predicate pred property edge link type label",
    "t o tail target dst tgt destination object obj to end e2 entity2 node2",
)
_ROLES = {name: role for role, names in enumerate(_COLUMN_NAMES) for name in names.split()}


@dataclass(frozen=True)
class FileFormat:
    """What the user has said of the files. See `TripleData`."""

    separator: Separator = "auto"
    header: bool | None = None
    columns: Columns = "hrt"


def role_of(field: str) -> int | None:
    """Return 0, 1 or 2 for a usual name of the head, relation or tail column, as in `head_id`."""
    word = _plain(field)
    return _ROLES.get(word, _ROLES.get(re.sub(r"(id|name|label|entity|type)$", "", word)))


class Rows:
    """Yields (head, relation, tail) names.

    Attributes:
        skipped: The numbers of blank, title and header rows.
        header: The header's fields, if there is one.
        first: The first row that is not a title, with its line.
    """

    def __init__(self, path: Path, reader: TextReader, file_format: FileFormat) -> None:
        self.path, self.file_format = path, file_format
        self._table = Table(path, reader, 3, file_format.separator)
        self.skipped = self._table.skipped
        self.header: list[str] | None = None
        self.first: Row = (0, [])
        self._order, self._width = [file_format.columns.index(role) for role in "hrt"], 3

    def __iter__(self) -> Iterator[tuple[str, str, str]]:
        rows = self._below_heading(iter(self._table))
        (head, relation, tail), width, header = self._order, self._width, self.header
        for number, fields in rows:
            if len(fields) != width or "" in fields:
                fields = self._mended(number, fields)
            if fields == header:  # files that have been joined
                self.skipped["header"] += 1
            else:
                yield fields[head], fields[relation], fields[tail]

    def _below_heading(self, rows: Iterator[Row]) -> Iterator[Row]:
        top = list(islice(rows, _MOST_TITLES + 1))
        full = [at for at, (_, fields) in enumerate(top) if len(trimmed(fields)) >= 3]
        if not full:
            return chain(top, rows)
        at = self._first(top, full)
        self.first = top[at]
        fields = trimmed(self.first[1])
        order = _named_order(fields)
        if order if self.file_format.header is None else self.file_format.header:
            self.header = fields
            self.skipped["header"] += 1
            if order:
                self._order, self._width = order, len(fields)
        elif any(len(trimmed(fields)) > 1 for _, fields in top[:at]):
            return chain(top, rows)  # a triple that lacks a field is no title
        self.skipped["title"] += at
        return chain(top[at + (self.header is not None) :], rows)

    def _first(self, top: list[Row], full: list[int]) -> int:
        """Return the place of the header or first triple. A title may be as wide as they are."""
        if self.file_format.header is False or _named_order(top[full[0]][1]):
            return full[0]
        for at in full[1:]:
            number, fields = top[at]
            order = _named_order(fields)
            if order and all(len(fields[x]) > 1 for x in order):  # letters are as likely entities
                if self.file_format.header:
                    return at
                raise UserError(
                    f"{self.path}, line {number}: {', '.join(map(repr, fields))} may be a header "
                    "or a triple. Give --data.header true to skip it and the rows above it, or "
                    "false to keep them."
                )
        return full[0]

    def _mended(self, number: int, fields: list[str]) -> list[str]:
        """Drop the empty fields that spreadsheets leave at the end, or say what is wrong."""
        where, count = f"{self.path}, line {number}", len(trimmed(fields))
        unnamed = count > self._width == 3
        require(
            max(self._order) < len(fields) and count <= self._width,
            f"{where}: {count} {self._table.separator}-separated field{'s' * (count != 1)}, "
            f"not {self._width}. Mend the line"
            + (", or name the columns in a first row: head, relation, tail." if unnamed else "."),
        )
        for role, column in zip(_ROLE_NAMES, self._order, strict=True):
            require(fields[column], f"{where}: the {role} is empty. Mend the line.")
        return fields[: self._width]


def _plain(field: str) -> str:
    return re.sub(r"[\W_]", "", field.casefold())


def _named_order(fields: list[str]) -> list[int] | None:
    """Return the columns of head, relation and tail, if the fields name each beyond doubt."""
    order = []
    for role, name in enumerate(_ROLE_NAMES):
        words = {at: _plain(field) for at, field in enumerate(fields) if role_of(field) == role}
        # `relation` beats `type`, and `source` beats `source_type`.
        found = (
            [at for at, word in words.items() if word == name]
            or [at for at, word in words.items() if word in _ROLES]
            or list(words)
        )
        if len(found) != 1:
            return None
        order += found
    return order
