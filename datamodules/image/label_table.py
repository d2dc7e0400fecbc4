"""A CSV file of paths and labels."""

import os
import re
import unicodedata
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from leyden.datamodules.image.listing import Listing, class_name
from leyden.datamodules.table import Row, Table, trimmed
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.image import pictures

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# Within a role, the earlier name wins: `path` beside `image_id`, `label` beside `target`.
_COLUMN_NAMES = {
    "path": "path filepath imagepath imgpath filename file imagename image img picture imageid id",
    "label": "label labelname class classname category labels target y",
    "split": "split subset set",
}
_MOST_TITLES = 10
_ENDING = re.compile(rf"({'|'.join(map(re.escape, pictures.SUFFIXES))})\b", re.IGNORECASE)
_NOT_TABLES = (".zip", ".tar", ".tgz", ".tar.gz", ".7z", ".xlsx", ".xls", ".parquet")


class _Heading(NamedTuple):
    """Each role's column, how many rows stand above the data, and the most fields in a row."""

    columns: dict[str, int]
    rows: int
    width: int = 2


def may_list_pictures(path: Path, reader: TextReader) -> bool:
    """Whether a table starts as a list of pictures does. In doubt it does: reading it will tell."""
    try:
        start = list(islice(replace(reader, encoding="latin-1").lines(path), 2 * _MOST_TITLES))
    except UserError:
        return path.is_file() and path.stat().st_size > 0
    named = (_named_columns(re.split("[,;\t]", line)) for line in start)
    return any(map(_ENDING.search, start)) or any({"path", "label"} <= x.keys() for x in named)


def read_label_table(
    path: Path, reader: TextReader, split: str, keep_missing: bool
) -> dict[str, Listing]:
    """List the pictures of `split`, which must have some, and of others that a column names.

    Args:
        keep_missing: List the files that do not exist too, to be skipped with the unreadable ones.
    """
    require(
        not path.name.lower().endswith((*_NOT_TABLES, *pictures.SUFFIXES)),
        f"{path} is neither a folder nor a CSV file. Unpack an archive, save a sheet as CSV, or "
        "name the folder that holds the classes' folders.",
    )
    table = Table(path, reader, 2)
    rows = [(number, [_cell(x, table) for x in trimmed(fields)]) for number, fields in table]
    heading = _heading(rows, path)
    above = [fields for _, fields in rows[: heading.rows]]
    table.skipped["heading"] += heading.rows
    found: dict[str, dict[str, tuple[str, int]]] = {}
    for number, fields in rows[heading.rows :]:
        if fields in above:  # files that have been joined
            table.skipped["heading"] += 1
            continue
        where = f"{path}, line {number}"
        cells = _cells(fields, heading, where)
        if _is_junk(cells["path"]):
            table.skipped["hidden or system file"] += 1
            continue
        own = SPLIT_NAMES.get(cells["split"].lower()) if "split" in cells else split
        if own is None:
            raise UserError(
                f"{where}: the split {cells['split']!r} is not train, val or test. Mend the line, "
                "or rename the column if it holds something else."
            )
        name, label = _existing(cells["path"], path), class_name(cells["label"])
        require(
            name or keep_missing,
            f"{where}: there is no file {path.parent / cells['path']}. Paths start from the "
            "table's folder, and include their ending. To go on without, give "
            "--data.skip_unreadable true.",
        )
        name = name or cells["path"]
        earlier, line = found.setdefault(own, {}).setdefault(name, (label, number))
        require(
            earlier == label,
            f"{where}: {name} is {label!r} here and {earlier!r} on line {line}. Keep one of them.",
        )
        table.skipped["duplicate"] += line != number
    require(split in found, f"{path} lists no {split} pictures. Give each a row: path, label.")
    counts = ", ".join(f"{count:,} {kind}" for kind, count in (+table.skipped).items())
    notes = [f"Rows skipped in {path}: {counts}."] if counts else []
    if above and len(above[-1]) == 2 and "label" not in _named_columns(above[-1]):
        notes.append(
            f"The labels are the column {above[-1][heading.columns['label']]!r} of {path}."
        )
    return {
        own: Listing(path, path.parent, sorted(x), [x[name][0] for name in sorted(x)], notes=notes)
        for own, x in found.items()
    }


def _cell(field: str, table: Table) -> str:
    """Spreadsheets and R quote between tabs too."""
    field = field.strip()
    if table.separator == "tab" and re.fullmatch(r'"([^"]|"")*"', field):
        return field[1:-1].replace('""', '"').strip()
    return field


def _cells(fields: list[str], heading: _Heading, where: str) -> dict[str, str]:
    require(
        len(fields) <= heading.width,
        f"{where}: {len(fields)} fields. Quote a name that holds the separator, or name the "
        "columns in a first row: path, label.",
    )
    cells = {role: "".join(fields[at : at + 1]) for role, at in heading.columns.items()}
    for role in ("path", "label"):
        require(
            cells[role],
            f"{where}: the {role} is empty. Each row needs a path and a label, with a comma, "
            "semicolon or tab between them.",
        )
    return cells


def _heading(rows: list[Row], table: Path) -> _Heading:
    for at, (_, fields) in enumerate(rows[: _MOST_TITLES + 1]):
        if files := _file_columns(fields, table):
            first = int(files == [1])
            return _Heading({"path": first, "label": 1 - first}, at)
        columns = _named_columns(fields)
        # The data knows better than a name: `id` may be a number, beside a `photo`.
        below = rows[at + 1][1] if at + 1 < len(rows) else []
        files = _file_columns(below, table)
        if len(files) == 1 and files[0] != columns.get("label"):
            named = columns.get("path", len(below))
            if named >= len(below) or not _existing(below[named], table):
                columns["path"] = files[0]
        if {"path", "label"} <= columns.keys():
            return _Heading(columns, at + 1, len(fields))
    return _Heading({"path": 0, "label": 1}, 0)


def _named_columns(fields: list[str]) -> dict[str, int]:
    words = [re.sub(r"[\W_]", "", field.casefold()) for field in fields]
    return {
        role: words.index(name)
        for role, names in _COLUMN_NAMES.items()
        for name in reversed(names.split())
        if name in words
    }


def _file_columns(fields: list[str], table: Path) -> list[int]:
    """A file's ending may be odd, but a title may be the table's own name."""
    by_ending = [at for at, x in enumerate(fields) if pictures.is_picture(Path(x))]
    return by_ending or [
        at for at, x in enumerate(fields) if len(fields) > 1 and _existing(x, table)
    ]


def _is_junk(name: str) -> bool:
    """A path may well lead through a hidden folder, such as a cache."""
    *folders, file = re.split(r"[/\\]", name)
    return pictures.is_junk(file) or not {".ipynb_checkpoints", "__MACOSX"}.isdisjoint(folders)


def _existing(name: str, table: Path) -> str | None:
    """Return a file's path from the table's folder. `train.csv` also looks in `train`."""
    slashed = name.replace("\\", "/")  # as a table that was written on Windows has it
    forms = (name, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))
    for start in ("", table.name.partition(".")[0]):
        for form in forms:
            # Path.is_file raises on too long a name.
            if os.path.isfile(table.parent / start / form):  # noqa: PTH113
                return Path(start, form).as_posix()
    return None
