"""The facts in a table of triples, whatever stands above them and however its columns lie."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from leyden.datamodules.kg import columns
from leyden.datamodules.kg.columns import LINK, Columns, Layout, truth
from leyden.datamodules.table import Row, Separator, Table, trimmed
from leyden.errors import UserError, require
from leyden.io.text import TextReader

_MOST_TITLES = 10
_ROWS_TO_SAMPLE = 1000
_RDF = re.compile(r"@prefix\s.*<|(<\S+>|_:\S+)\s+<\S+>\s+.*[>\"\s]\.\s*$")


@dataclass(frozen=True)
class FileFormat:
    """What the user has said of the files. See `TripleData`."""

    separator: Separator = "auto"
    header: bool | None = None
    columns: Columns = "auto"
    label_column: str | None = None


class Rows:
    """Yields the (head, relation, tail) names of the rows that are facts.

    Attributes:
        skipped: The numbers of blank, title, header and false rows.
        header: The header's fields, if there is one.
        is_named: The header, and not --data.columns, has given the layout.
        first: The first row that is not a title, with its line.
    """

    def __init__(self, path: Path, reader: TextReader, file_format: FileFormat) -> None:
        self.path, self.file_format = path, file_format
        self.layout, self.is_named = Layout.lettered(file_format.columns), False
        width = min(3, self.layout.width)
        self._table = Table(path, reader, width, file_format.separator, narrower=2)
        self.skipped = self._table.skipped
        self.header: list[str] | None = None
        self.first: Row = (0, [])

    def __iter__(self) -> Iterator[tuple[str, str, str]]:
        rows = self._below_heading(iter(self._table))
        sample = list(islice(rows, _ROWS_TO_SAMPLE))
        self.layout = layout = self._with_label([fields for _, fields in sample])
        head, relation, tail, label = layout.head, layout.relation, layout.tail, layout.label
        width, header, doubtful = layout.width, self.header, self._doubtful_columns()
        for number, fields in chain(sample, rows):
            if len(fields) != width or "" in fields:
                fields = self._mended(number, fields)
            if fields == header:  # files that have been joined
                self.skipped["header"] += 1
            elif label is not None and not self._is_true(number, fields[label]):
                self.skipped["false"] += 1
            else:
                yield fields[head], LINK if relation is None else fields[relation], fields[tail]
                for at, values in doubtful.items():
                    values.add(truth(fields[at]))
        for at, values in doubtful.items():
            if header and values == {True, False}:
                raise UserError(
                    f"{self.path}, line {self.first[0]}: the column {header[at]!r} may mark true "
                    f"and false triples. If so, give --data.label_column {header[at]!r}; if every "
                    "row is a fact, give --data.label_column none."
                )

    def notes(self) -> list[str]:
        """Say what was made of the columns, once they have been read."""
        found = []
        if self.layout.relation is None:
            found.append(f"{self.path} is an edge list, whose one relation is named {LINK}.")
        names = self.header if self.is_named and self.header else range(1, self.layout.width + 1)
        if unused := ", ".join(repr(names[at]) for at in self.layout.unused):
            found.append(f"Columns that go unused in {self.path}: {unused}.")
        return found

    def _below_heading(self, rows: Iterator[Row]) -> Iterator[Row]:
        top = list(islice(rows, _MOST_TITLES + 1))
        for number, fields in top:
            require(
                not _RDF.match(" ".join(fields)),
                f"{self.path}, line {number}: this is RDF, not a table. End the file's name in "
                ".nt for N-Triples, or in .ttl for Turtle.",
            )
        least = self._table.width
        full = [at for at, (_, fields) in enumerate(top) if len(trimmed(fields)) >= least]
        if not full:  # as in an edge list to which a spreadsheet has added empty columns
            full = [at for at, (_, fields) in enumerate(top) if Layout.named(trimmed(fields))]
        if not full:
            return chain(top, rows)
        at = self._first(top, full)
        self.first = top[at]
        fields = trimmed(self.first[1])
        named = Layout.named(fields)
        if named if self.file_format.header is None else self.file_format.header:
            self.header = fields
            self.skipped["header"] += 1
            if named:
                self.layout, self.is_named = named, True
        elif any(len(trimmed(fields)) > 1 for _, fields in top[:at]):
            return chain(top, rows)  # a triple that lacks a field is no title
        self.skipped["title"] += at
        return chain(top[at + (self.header is not None) :], rows)

    def _first(self, top: list[Row], full: list[int]) -> int:
        """Return the place of the header or first triple. A title may be as wide as they are."""
        if self.file_format.header is False or Layout.named(top[full[0]][1]):
            return full[0]
        for at in full[1:]:
            number, fields = top[at]
            named = Layout.named(fields)
            # Letters are as likely entities.
            if named and all(len(fields[x]) > 1 for x in named.roles.values()):
                if self.file_format.header:
                    return at
                raise UserError(
                    f"{self.path}, line {number}: {', '.join(map(repr, fields))} may be a header "
                    "or a triple. Give --data.header true to skip it and the rows above it, or "
                    "false to keep them."
                )
        return full[0]

    def _with_label(self, sample: list[list[str]]) -> Layout:
        layout, header, given = self.layout, self.header, self.file_format.label_column
        if given == "none":
            return layout
        if header and self.is_named:
            names = [name.strip() for name in header]
            if given is not None and given in names:  # often only the held-out files have it
                return layout.labelled_by(names.index(given))
            found = columns.label_column(layout, header, [x for x in sample if x != header])
            return layout if found is None else layout.labelled_by(found)
        rows = map(trimmed, sample)
        marked = sum(len(row) == 4 and truth(row[3]) is not None for row in rows)
        if layout.width == 3 and layout.relation is not None and 2 * marked > len(sample):
            return replace(layout, width=4, label=3)
        return layout

    def _doubtful_columns(self) -> dict[int, set[bool | None]]:
        """Return, to collect what they say, the columns that may yet prove to be labels."""
        settled = self.layout.label is not None or self.file_format.label_column == "none"
        if settled or not (self.header and self.is_named):
            return {}
        return {at: set() for at in self.layout.unused if not columns.numbers_rows(self.header[at])}

    def _is_true(self, number: int, label: str) -> bool:
        if (found := truth(label)) is None:
            remedy = "--data.label_column none" if self.is_named else "the columns' names in a row"
            raise UserError(
                f"{self.path}, line {number}: the label {label!r} is neither true nor false. Write "
                f"1 or 0; or, if the column does not mark false triples, give {remedy}."
            )
        return found

    def _mended(self, number: int, fields: list[str]) -> list[str]:
        """Drop the empty fields that spreadsheets leave at the end, or say what is wrong."""
        where, count = f"{self.path}, line {number}", len(trimmed(fields))
        width, roles = self.layout.width, self.layout.roles
        if max(roles.values()) >= len(fields) or count > width:
            remedy = ""
            if count > width and not self.is_named:
                remedy = ", or name the columns in a first row: head, relation, tail"
            elif count == 2 and not self.is_named:
                remedy = ", or give --data.columns ht if the file is an edge list"
            raise UserError(
                f"{where}: {count} {self._table.separator}-separated field{'s' * (count != 1)}, "
                f"not {width}. Mend the line{remedy}."
            )
        for role, column in roles.items():
            require(fields[column], f"{where}: the {role} is empty. Mend the line.")
        return fields[:width] + [""] * (width - len(fields))
