"""`metrics.csv`: one row per logged step, however often the run is killed and resumed."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger

from leyden import ranks
from leyden.io import files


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
        self._row_start = 0
        self._writes = ranks.is_first_process()
        if self._writes:
            kept = [row for row in self._read() if int(row["step"]) <= resumed_step]
            self._rewrite(kept if resumed_step else [])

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
        if new := [name for name in cells if name not in self._columns]:
            rows = self._read()
            self._columns += new
            self._rewrite(rows)
        with self._path.open("r+b") as file:
            if cells["step"] != self._row.get("step"):
                self._row, self._row_start = {}, file.seek(0, os.SEEK_END)
            self._row |= cells
            file.seek(self._row_start)
            file.write(self._encode([self._row]))
            file.truncate()

    def sync(self) -> None:
        """Put every row so far on the disk."""
        if self._writes:
            with self._path.open("r+b") as file:
                os.fsync(file.fileno())

    def _read(self) -> list[dict[str, str]]:
        if not self._path.exists():
            return []
        text = self._path.read_bytes().decode("utf-8-sig", errors="replace")
        reader = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))  # without a torn row
        rows = [row for row in reader if row.get("step", "").isdigit() and None not in row]
        self._columns += [name for name in reader.fieldnames or () if name not in self._columns]
        return rows

    def _rewrite(self, rows: list[dict[str, str]]) -> None:
        header = dict(zip(self._columns, self._columns, strict=True))
        before_last = self._encode([header, *rows[:-1]])
        with files.atomic_write(self._path) as file:
            file.write(before_last + self._encode(rows[-1:]))
        self._row, self._row_start = (rows[-1] if rows else {}), len(before_last)

    def _encode(self, rows: Iterable[Mapping[str, str]]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(rows)
        return text.getvalue().encode()
