"""A CSV file of pictures and their labels."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from leyden.datamodules.image.listing import Listing, Unlabelled, class_name
from leyden.datamodules.image.several_labels import JOINED, separator_of
from leyden.datamodules.image.split_names import SPLIT_NAMES
from leyden.datamodules.image.table_columns import (
    MOST_TITLES,
    Heading,
    cell,
    heading_of,
    is_header,
    named_columns,
    truth,
)
from leyden.datamodules.image.table_files import find_files
from leyden.datamodules.table import Row, Table, trimmed
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.image import pictures

_ENDING = re.compile(rf"({'|'.join(map(re.escape, pictures.SUFFIXES))})\b", re.IGNORECASE)
_NOT_TABLES = (".zip", ".tar", ".tgz", ".tar.gz", ".7z", ".xlsx", ".xls", ".parquet")
_SEVERAL = "If a picture may have no label, or several, give --data.label_separator ';'."


@dataclass(frozen=True)
class TableOptions:
    """See `ImageData` for the last three.

    Attributes:
        keep_missing: List the files that do not exist too, to be skipped with the unreadable ones.
    """

    reader: TextReader
    keep_missing: bool
    use_is_valid: bool
    whole_labels: bool
    label_separator: str | None = None


class _Entry(NamedTuple):
    line: int
    name: str
    label: str


def may_list_pictures(path: Path, reader: TextReader) -> bool:
    """Whether a table starts as a list of pictures does. In doubt it does: reading it will tell."""
    try:
        start = list(islice(replace(reader, encoding="latin-1").lines(path), 2 * MOST_TITLES))
    except UserError:
        return path.is_file() and path.stat().st_size > 0
    rows = (re.split("[,;\t]", line) for line in start)
    return any(map(_ENDING.search, start)) or any(map(is_header, rows))


def read_label_table(path: Path, split: str, options: TableOptions) -> dict[str, Listing]:
    """List the pictures of `split`, which must have some, and of others that a column names."""
    require(
        not path.name.lower().endswith((*_NOT_TABLES, *pictures.SUFFIXES)),
        f"{path} is neither a folder nor a CSV file. Unpack an archive, save a sheet as CSV, or "
        "name the folder that holds the classes' folders.",
    )
    table = Table(path, options.reader, 2)
    rows = [(number, [_bare(x, table) for x in trimmed(fields)]) for number, fields in table]
    heading = heading_of(rows, path, options.use_is_valid)
    if split != "train" and split not in heading.marks.values():  # the file is that split's own
        heading = replace(heading, marks={})
    entries = _entries(rows, heading, table, split)
    if split != "train" and heading.marks and split not in entries:
        entries = {split: [each for marked in entries.values() for each in marked]}
    require(split in entries, f"{path} lists no {split} pictures. Give each a row: path, label.")
    column = cell(heading.names, heading.columns["label"]) if "label" in heading.columns else ""
    every = sorted(x for each in entries.values() for x in each)
    separator = options.label_separator
    if split == "train" and separator is None and not options.whole_labels:
        separator = _separator(every, heading, column)
    irregular = None if separator else _irregular(every, heading, path)
    require(split != "train" or not irregular, str(irregular))
    if not any(each.label for each in every):
        raise Unlabelled(irregular or f"{path}: no picture has a label.")
    found = {own: _labelled(x, table, own, options) for own, x in entries.items()}
    counts = ", ".join(f"{count:,} {kind}" for kind, count in (+table.skipped).items())
    notes = [f"Rows skipped in {path}: {counts}."] if counts else []
    if column and "label" not in named_columns([column]):
        notes.append(f"The labels are the column {column!r} of {path}.")
    if separator and not options.label_separator:
        notes.append(_found_several(separator, path))
    empty = Listing(path, path.parent, [], [], None, notes, separator, irregular)
    return {
        own: replace(empty, names=sorted(x), labels=[x[name] for name in sorted(x)])
        for own, x in found.items()
    }


def _entries(
    rows: list[Row], heading: Heading, table: Table, split: str
) -> dict[str, list[_Entry]]:
    """Return each split's rows."""
    above, data = [fields for _, fields in rows[: heading.rows]], rows[heading.rows :]
    table.skipped["heading"] += heading.rows
    if data and heading.names and not heading.one_hot:
        column = heading.columns["label"]
        if not any(cell(fields, column) for _, fields in data):
            raise Unlabelled(f"{table.path}, line {data[0][0]}: the label is empty, as all are.")
    entries = defaultdict(list)
    for number, fields in data:
        if fields in above:  # files that have been joined
            table.skipped["heading"] += 1
            continue
        where = f"{table.path}, line {number}"
        name, label = _name_and_label(fields, heading, where)
        if _is_junk(name):
            table.skipped["hidden or system file"] += 1
            continue
        own = _split(fields, heading, where) or split
        entries[own].append(_Entry(number, name, class_name(label)))
    return entries


def _labelled(
    entries: list[_Entry], table: Table, split: str, options: TableOptions
) -> dict[str, str]:
    """Return each file's label, or the labels of its rows."""
    path, first, labels = table.path, dict[str, _Entry](), defaultdict[str, list[str]](list)
    files = find_files({x.name: x.line for x in reversed(entries)}, path, split)
    for entry in entries:
        if entry.name not in files and not options.keep_missing:
            raise UserError(
                f"{path}, line {entry.line}: there is no file {path.parent / entry.name}, and no "
                "picture of that name in the folders beside the table. To go on without, give "
                "--data.skip_unreadable true."
            )
        name = files.get(entry.name, entry.name)
        earlier = first.setdefault(name, entry)
        require(
            earlier.label == entry.label or options.label_separator,
            f"{path}, line {entry.line}: {name} is {entry.label!r} here and {earlier.label!r} on "
            f"line {earlier.line}. {_SEVERAL}",
        )
        if entry.label in labels[name]:
            table.skipped["duplicate"] += 1
        else:
            labels[name].append(entry.label)
    return {name: JOINED.join(own) for name, own in labels.items()}


def _bare(field: str, table: Table) -> str:
    """Spreadsheets and R quote between tabs too."""
    field = field.strip()
    if table.separator == "tab" and re.fullmatch(r'"([^"]|"")*"', field):
        return field[1:-1].replace('""', '"').strip()
    return field


def _name_and_label(fields: list[str], heading: Heading, where: str) -> tuple[str, str]:
    require(
        len(fields) <= max(2, len(heading.names)),
        f"{where}: {len(fields)} fields. Quote a name that holds the separator, or name the "
        "columns in a first row: path, label.",
    )
    if heading.one_hot:
        marked = (at for at in heading.one_hot if _is_set(fields, at, heading, where))
        label = JOINED.join(heading.names[at] for at in marked)
    else:
        label = cell(fields, heading.columns["label"])
    name = cell(fields, heading.columns["path"])
    require(name, _empty("path", where))
    return name, label


def _empty(role: str, where: str) -> str:
    return (
        f"{where}: the {role} is empty. Each row needs a path and a label, with a comma, "
        "semicolon or tab between them."
    )


def _split(fields: list[str], heading: Heading, where: str) -> str | None:
    """Return the split that a row names or is marked for, if the table has such columns."""
    if "split" in heading.columns:
        name = cell(fields, heading.columns["split"])
        require(
            name.lower() in SPLIT_NAMES,
            f"{where}: the split {name!r} is not train, val or test. Mend the line, or rename the "
            "column if it holds something else.",
        )
        return SPLIT_NAMES[name.lower()]
    marked = {split for at, split in heading.marks.items() if _is_set(fields, at, heading, where)}
    require(len(marked) <= 1, f"{where}: the row is marked for {' and '.join(sorted(marked))}.")
    if marked or not heading.marks:
        return min(marked, default=None)
    return next((x for x in ("train", "val", "test") if x not in heading.marks.values()), "test")


def _is_set(fields: list[str], column: int, heading: Heading, where: str) -> bool:
    if (found := truth(cell(fields, column))) is None:
        raise UserError(
            f"{where}: {heading.names[column]} is {cell(fields, column)!r}, not true or false "
            "(1 or 0). Mend the line, or remove the column if it means something else."
        )
    return found


def _separator(entries: list[_Entry], heading: Heading, column: str) -> str | None:
    """Return what stands between a picture's labels, if the table gives any picture several."""
    if heading.one_hot:
        return JOINED if any(JOINED in each.label for each in entries) else None
    return separator_of((x.label for x in entries if x.label), column.lower() == "tags")


def _found_several(separator: str, path: Path) -> str:
    if separator == JOINED:
        return f"A picture of {path} may have several labels, since some rows mark several."
    return (
        f"A picture of {path} may have several labels, with {separator!r} between them. If each "
        "cell names one class, give --data.whole_labels true."
    )


def _irregular(entries: list[_Entry], heading: Heading, path: Path) -> str | None:
    """Say which is the first row that does not give its picture one class."""
    for line, _, label in entries:
        where = f"{path}, line {line}"
        if JOINED in label:
            marked = label.replace(JOINED, " and ")
            return f"{where}: {marked} are marked, but the model gives a picture one class."
        if not label and heading.one_hot:
            return f"{where}: no class's column has a 1. Mark one, or remove the row. {_SEVERAL}"
        if not label:
            return f"{_empty('label', where)} {_SEVERAL}"
    return None


def _is_junk(name: str) -> bool:
    """A path may well lead through a hidden folder, such as a cache."""
    *folders, file = re.split(r"[/\\]", name)
    return pictures.is_junk(file) or not {".ipynb_checkpoints", "__MACOSX"}.isdisjoint(folders)
