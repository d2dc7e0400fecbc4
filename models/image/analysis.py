"""A pass's confusion matrix and scores by class, and a review of the data, for a spreadsheet."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from leyden.io import files, ownership, tables
from leyden.models.image.evaluation import Results
from leyden.models.image.multi_label import MultiLabelResults

Rows = list[list[str | float]]
OF_A_PASS, OF_A_REVIEW = ("confusion.csv", "classes.csv"), ("suspects.csv", "duplicates.csv")
# A file that begins so is an earlier one of ours.
_CORNERS = {
    "confusion.csv": "true \\ predicted",
    "classes.csv": "class name",
    "suspects.csv": "suspect picture",
    "duplicates.csv": "repeated picture",
}


def require_free(folder: Path, option: str, names: Iterable[str] = OF_A_PASS) -> None:
    """Refuse to replace files that are not an earlier analysis."""
    for name in names:
        is_ours = ownership.begins_with(_CORNERS[name])
        ownership.require_replaceable(folder / name, is_ours, "an analysis", option)


def of_pass(results: Results | MultiLabelResults) -> dict[str, Rows]:
    """Return each file's header and rows."""
    names, found = results.classes, {"classes.csv": by_class(results)}
    if isinstance(results, Results):
        rows = zip(names, results.confusion().tolist(), strict=True)
        found["confusion.csv"] = [["", *names], *([name, *row] for name, row in rows)]
    return found


def by_class(results: Results | MultiLabelResults) -> Rows:
    columns = results.columns
    rows = zip(results.classes, *(column.tolist() for column in columns.values()), strict=True)
    cells = ([name, *("" if math.isnan(x) else round(x, 6) for x in row)] for name, *row in rows)
    return [["class", *columns], *cells]


def write(folder: Path, named: Mapping[str, Rows]) -> None:
    for name, (header, *body) in named.items():
        ownership.make_way(folder / name, ownership.begins_with(_CORNERS[name]))
        with files.atomic_write(folder / name) as file:
            file.write(tables.encode(".csv", [_CORNERS[name], *map(str, header[1:])], body))
