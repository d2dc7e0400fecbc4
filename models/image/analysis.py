"""A pass's confusion matrix and scores by class, as tables for a spreadsheet."""

import math
from collections.abc import Iterable
from pathlib import Path

from leyden.io import files, ownership, tables
from leyden.models.image import metrics
from leyden.models.image.evaluation import Results

_CORNERS = {"confusion.csv": "true \\ predicted", "classes.csv": "class name"}


def require_free(folder: Path, option: str) -> None:
    """Refuse to replace files that are not an earlier analysis."""
    for name, corner in _CORNERS.items():
        is_ours = ownership.begins_with(corner)
        ownership.require_replaceable(folder / name, is_ours, "an analysis", option)


def write(folder: Path, results: Results) -> None:
    for name, corner in _CORNERS.items():
        ownership.make_way(folder / name, ownership.begins_with(corner))
    confusion, names = results.confusion(), list(results.classes)
    _write(folder / "confusion.csv", names, names, confusion.tolist())
    columns = {"pictures": confusion.sum(1), **metrics.by_class(confusion)}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    cells = ([("" if math.isnan(x) else round(x, 6)) for x in row] for row in rows)
    _write(folder / "classes.csv", list(columns), names, cells)


def _write(
    path: Path, header: list[str], names: list[str], rows: Iterable[Iterable[tables.Cell]]
) -> None:
    body = [[name, *row] for name, row in zip(names, rows, strict=True)]
    with files.atomic_write(path) as file:
        file.write(tables.encode(".csv", [_CORNERS[path.name], *header], body))
