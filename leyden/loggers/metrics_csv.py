"""`metrics.csv`: one row per logged step, however often the run is killed and resumed."""

import csv
import io
import logging
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger

from leyden import ranks
from leyden.io import files, ownership

log = logging.getLogger(__name__)


class MetricsCSV(Logger):
    """Lightning's CSVLogger starts the file anew on resuming, and splits a step over rows.

    Args:
        path: The file.
        resumed_step: Later rows are dropped, since they are about to be trained again.
    """

    def __init__(self, path: Path, resumed_step: int = 0) -> None:
        super().__init__()
        self._path = path
        self._columns = ["step"]
        self._row: dict[str, str] = {}
        self._row_start = self._size = 0
        self._writes = ranks.is_first_process()
        if self._writes:
            rows = self._read() if resumed_step else []
            self._rewrite([row for row in rows if int(row["step"]) <= resumed_step])

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self._path.parent)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The run's `config.yaml` holds them."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if not self._writes:
            return
        cells = {
            files.spreadsheet_text(name): f"{float(value):.9g}" for name, value in metrics.items()
        }
        cells["step"] = str(step) if step is not None else self._row.get("step", "0")
        if self._was_touched() or cells.keys() - self._columns:
            rows = self._read()
            self._columns += [name for name in cells if name not in self._columns]
            self._rewrite(rows)
        with self._path.open("r+b") as file:
            if cells["step"] != self._row.get("step"):
                self._row, self._row_start = {}, file.seek(0, os.SEEK_END)
            self._row |= cells
            file.seek(self._row_start)
            file.write(self._encode([self._row]))
            self._size = file.truncate()

    def sync(self) -> None:
        """Put every row so far on the disk."""
        if self._writes:
            if self._was_touched():
                self._rewrite(self._read())
            with self._path.open("r+b") as file:
                os.fsync(file.fileno())

    def _was_touched(self) -> bool:
        """Whether another program, such as a spreadsheet, has saved or removed the file."""
        return not self._path.exists() or self._path.stat().st_size != self._size

    def _read(self) -> list[dict[str, str]]:
        """Return the rows that can be read. A file that is not as it was written is also kept."""
        if not ownership.holds_something(self._path):
            return []
        text = self._path.read_bytes().decode("utf-8-sig", errors="replace")
        columns, rows, regular = _salvage(text)
        self._columns += [name for name in columns if name not in self._columns]
        if not regular:
            log.warning(
                "%s has been damaged or saved in another form. It is kept as %s, and goes on from "
                "the %d rows that could be read.",
                self._path,
                ownership.back_up(self._path),
                len(rows),
            )
        return rows

    def _rewrite(self, rows: list[dict[str, str]]) -> None:
        header = dict(zip(self._columns, self._columns, strict=True))
        before_last = self._encode([header, *rows[:-1]])
        with files.atomic_write(self._path) as file:
            self._size = file.write(before_last + self._encode(rows[-1:]))
        self._row, self._row_start = (rows[-1] if rows else {}), len(before_last)

    def _encode(self, rows: Iterable[Mapping[str, str]]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(rows)
        return text.getvalue().encode()


def _salvage(text: str) -> tuple[list[str], list[dict[str, str]], bool]:
    """Return the columns, the rows of numbers, and whether nothing else was there."""
    delimiter = found[1] if (found := re.match(r'"?step"?([;\t])', text)) else ","
    try:
        header, *lines = csv.reader(io.StringIO(text.rstrip("\0"), newline=""), delimiter=delimiter)
    except (csv.Error, ValueError):  # or not even a header
        return [], [], False
    if "step" not in header:
        return [], [], False
    regular = delimiter == "," and "\0" not in text
    # A kill tears only a row that is about to be trained again, and zeros may cut any cell short.
    unended = lines and not text.rstrip("\0").endswith(("\n", "\r"))
    if unended and (len(lines[-1]) < len(header) or text.endswith("\0")):
        lines.pop()
    rows = []
    for line in filter(any, lines):
        # Where semicolons part the cells, commas are decimal points.
        cells = [cell.replace(",", ".") for cell in line] if delimiter != "," else line
        row = dict(zip(header, cells, strict=False))
        if len(cells) == len(header) and row["step"].isdecimal() and all(map(_is_number, cells)):
            rows.append(row)
        else:
            regular = False
    return header, rows, regular


def _is_number(cell: str) -> bool:
    try:
        float(cell or 0)
    except ValueError:
        return False
    return True
