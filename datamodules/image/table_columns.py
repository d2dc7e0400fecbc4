"""Which columns of a table hold the pictures, their classes and their splits."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from leyden.datamodules.image import table_files
from leyden.datamodules.image.listing import Unlabelled
from leyden.datamodules.image.split_names import SPLIT_NAMES
from leyden.datamodules.table import Row
from leyden.tasks.image import pictures

MOST_TITLES = 10
# Within a role, the earlier name wins: `path` beside `image_id`, `label` beside `target`.
_COLUMN_NAMES = {
    "path": "path filepath imagepath imgpath filename file imagename image img picture imageid id",
    "label": "label labelname class classname category labels target y",
    "split": "split subset set",
}
# These count only where none of the above is found.
_OTHER_NAMES = {
    "path": "fname imgname imagefile imgid fileid photo photoid pictureid idcode name",
    "label": "tags tag classes categories species breed diagnosis dx classid labelid categoryid",
}
_OTHER_SPLIT_NAMES = ("partition", "usage", "phase", "stage", "dataset", "fold", "mode", "type")
_MARK = re.compile(rf"(is|in|for)?({'|'.join(SPLIT_NAMES)})(set|split|image|img)?")
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y"), True),
    **dict.fromkeys(("false", "f", "no", "n", ""), False),
}


@dataclass(frozen=True)
class Heading:
    """What the top of a table says.

    Attributes:
        columns: Those of `path`, and of any `label` and `split`.
        rows: How many stand above the data.
        names: The header's fields, if there is one.
        one_hot: Without a label column, the columns that are each a class.
        marks: Columns of true and false, such as `is_valid`, and the split that each marks.
    """

    columns: dict[str, int]
    rows: int
    names: list[str] = field(default_factory=list)
    one_hot: list[int] = field(default_factory=list)
    marks: dict[int, str] = field(default_factory=dict)


def named_columns(fields: list[str], names: dict[str, str] = _COLUMN_NAMES) -> dict[str, int]:
    words = list(map(_word, fields))
    return {
        role: words.index(name)
        for role, choices in names.items()
        for name in reversed(choices.split())
        if name in words
    }


def is_header(fields: list[str]) -> bool:
    """Whether a row names a column of pictures and one of classes."""
    columns = named_columns(fields)
    return "path" in columns and "label" in columns | named_columns(fields, _OTHER_NAMES)


def cell(fields: list[str], column: int) -> str:
    return fields[column] if column < len(fields) else ""


@lru_cache(maxsize=256)
def truth(text: str) -> bool | None:
    """Read `1`, `1.0`, `True`, `yes` and their opposites, or return None."""
    with suppress(ValueError):
        return {1.0: True, 0.0: False}.get(float(text.replace(",", ".")))
    return _TRUTH.get(text.lower())


def heading_of(rows: list[Row], table: Path, use_is_valid: bool) -> Heading:
    """Find the header, or the first row of data if there is none."""
    for at, (number, fields) in enumerate(rows[: MOST_TITLES + 1]):
        if files := _file_columns(fields, table):
            first = int(files == [1])
            return Heading({"path": first, "label": 1 - first}, at)
        columns = named_columns(fields)
        below = rows[at + 1][1] if at + 1 < len(rows) else []
        if is_header(below) and below != fields:
            continue  # a title
        if "path" not in columns:
            columns |= named_columns(fields, {"path": _OTHER_NAMES["path"]})
        may_head = len(fields) == len(below) or ("path" in columns and len(fields) > 1)
        # The data knows better than a name: `id` may be a number, beside a `photo`.
        files = _file_columns(below, table)
        if len(files) == 1 and files[0] != columns.get("label"):
            named = columns.get("path", len(below))
            if named >= len(below) or not table_files.existing(below[named], table):
                columns["path"] = files[0]
        if "path" in columns and ("label" in columns or may_head):
            data = [each for _, each in rows[at + 1 :] if each != fields]
            heading = _with_splits(Heading(columns, at + 1, fields), data)
            heading = _with_labels(heading, data, f"{table}, line {number}")
            if use_is_valid:
                return heading
            return replace(heading, columns=columns | _only(heading.columns, "label"), marks={})
    return _by_ids(rows, table)


def _with_splits(heading: Heading, data: list[list[str]]) -> Heading:
    columns, marks = dict(heading.columns), {}
    if "split" in columns or len(heading.names) < 3:
        return heading
    for at, word in enumerate(map(_word, heading.names)):
        values = {cell(fields, at).lower() for fields in data}
        if word in _OTHER_SPLIT_NAMES and values <= SPLIT_NAMES.keys():
            return replace(heading, columns=columns | {"split": at})
        found = _MARK.fullmatch(word)
        # Among one-hot columns, a bare `train` or `valid` is a class.
        if found and (found[1] == "is" or ("label" in columns and None not in map(truth, values))):
            marks[at] = SPLIT_NAMES[found[2]]
    return replace(heading, marks=marks)


def _with_labels(heading: Heading, data: list[list[str]], where: str) -> Heading:
    columns, names = heading.columns, heading.names
    label = columns.get("label")
    if label is not None and _word(names[label]) not in ("y", "target"):
        return heading
    taken = {*heading.marks, *(at for role, at in columns.items() if role != "label")}
    free = [at for at, name in enumerate(names) if at not in taken and (name or len(names) == 2)]
    truths = {at: [truth(cell(fields, at)) for fields in data] for at in free}
    binary = [at for at in free if None not in truths[at]]
    ones = {row.count(True) for row in zip(*(truths[at] for at in binary), strict=True)}
    if label is not None and not (label in binary and len(binary) > 2 and ones == {1}):
        return heading  # or else `y` is one of the letters to be told apart
    other = named_columns(names, {"label": _OTHER_NAMES["label"]}).get("label")
    if label is None and (len(free) == 1 or (other in free and other not in binary)):
        return replace(heading, columns=columns | {"label": free[0] if other is None else other})
    if ones != {1}:  # reading the rows will name the first that is wrong
        mostly = all(2 * each.count(None) <= len(each) for each in truths.values())
        binary = free if mostly else []
    if len(binary) > 1:
        return replace(heading, columns=_only(columns, "path", "split"), one_hot=binary)
    raise Unlabelled(
        f"{where}: no column is named for the classes. Call one `label`, or give each class a "
        "column of 0 and 1."
    )


def _by_ids(rows: list[Row], table: Path) -> Heading:
    """Two columns, with no header that is known: the data starts where the ids of pictures do."""
    start = [fields for _, fields in rows[: 2 * MOST_TITLES]]
    cells = [each for fields in start for each in fields[:2]]
    folders = table_files.matches(cells, table) if cells else {}
    ids = {name for found in folders.values() for name in found}
    first = max((0, 1), key=lambda at: len({cell(fields, at) for fields in start} & ids))
    labels = {cell(fields, 1 - first) for _, fields in rows[1:]}
    for at, fields in enumerate(start if ids else ()):
        # A row whose picture is missing is no header, if others have its label.
        if cell(fields, first) in ids or (at == 0 and cell(fields, 1 - first) in labels - {""}):
            names = start[at - 1] if at and len(start[at - 1]) == 2 else []
            return Heading({"path": first, "label": 1 - first}, at, names)
    return Heading({"path": 0, "label": 1}, 0)


def _file_columns(fields: list[str], table: Path) -> list[int]:
    """A file's ending may be odd, but a title may be the table's own name."""
    by_ending = [at for at, x in enumerate(fields) if pictures.is_picture(Path(x))]
    return by_ending or [
        at for at, x in enumerate(fields) if len(fields) > 1 and table_files.existing(x, table)
    ]


def _only(columns: dict[str, int], *roles: str) -> dict[str, int]:
    return {role: at for role, at in columns.items() if role in roles}


def _word(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
