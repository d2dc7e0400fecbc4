"""A CSV file of paths and labels."""

import re
from pathlib import Path

from leyden import pictures
from leyden.datamodules.image.listing import Listing, class_name
from leyden.datamodules.table import Row, Table, trimmed
from leyden.errors import UserError, require
from leyden.text import TextReader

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


def read_label_table(path: Path, reader: TextReader, split: str | None) -> dict[str, Listing]:
    """List one split's pictures; or with no `split`, those of each that a split column names.

    Paths are relative to the table's folder.
    """
    table = Table(path, reader, 2)
    rows = [(number, trimmed(fields)) for number, fields in table]
    columns, start = _heading(rows, path.parent)
    table.skipped["heading"] += start
    found: dict[str, dict[str, tuple[str, int]]] = {}
    for number, fields in rows[start:]:
        where = f"{path}, line {number}"
        if start and fields == rows[start - 1][1]:  # files that have been joined
            table.skipped["heading"] += 1
            continue
        require(
            len(fields) <= (len(rows[start - 1][1]) if "header" in columns else 2),
            f"{where}: {len(fields)} fields. Quote a name that holds the separator, or name the "
            "columns in a first row: path, label.",
        )
        cells = {role: "".join(fields[at : at + 1]).strip() for role, at in columns.items()}
        for role in ("path", "label"):
            require(cells[role], f"{where}: the {role} is empty. Mend the line.")
        own = SPLIT_NAMES.get(cells["split"].lower()) if "split" in cells else split or "train"
        if own is None:
            raise UserError(f"{where}: the split {cells['split']!r} is not train, val or test.")
        name, label = _existing(cells["path"], path.parent, where), class_name(cells["label"])
        earlier, line = found.setdefault(own, {}).setdefault(name, (label, number))
        require(
            earlier == label, f"{where}: {name} is {label!r} here and {earlier!r} on line {line}."
        )
        table.skipped["duplicate"] += line != number
    require((split or "train") in found, f"{path} lists no {split or 'train'} pictures.")
    counts = ", ".join(f"{count:,} {kind}" for kind, count in (+table.skipped).items())
    notes = [f"Rows skipped in {path}: {counts}."] if counts else []
    return {
        own: Listing(path, path.parent, sorted(x), [x[name][0] for name in sorted(x)], notes=notes)
        for own, x in found.items()
        if split in (None, own)
    }


def _heading(rows: list[Row], folder: Path) -> tuple[dict[str, int], int]:
    """Return each role's column, and how many rows stand above the data."""
    for at, (_, fields) in enumerate(rows[: _MOST_TITLES + 1]):
        named = [x for x, field in enumerate(fields) if pictures.is_picture(Path(field.strip()))]
        if named:
            first = int(named == [1])
            return {"path": first, "label": 1 - first}, at
        words = [re.sub(r"[\W_]", "", field.casefold()) for field in fields]
        columns = {
            role: words.index(name)
            for role, names in _COLUMN_NAMES.items()
            for name in reversed(names.split())
            if name in words
        }
        if {"path", "label"} <= columns.keys():
            return {**columns, "header": 0}, at + 1
    return {"path": 0, "label": 1}, 0


def _existing(name: str, folder: Path, where: str) -> str:
    for form in (name, name.replace("\\", "/")):  # as a table that was written on Windows has it
        if (folder / form).is_file():
            return Path(form).as_posix()
    raise UserError(f"{where}: there is no file {folder / name}. Paths start from {folder}.")
