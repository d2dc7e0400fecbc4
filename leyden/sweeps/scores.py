"""Reading a trial's metric from its run folder."""

import csv
import io
import math
from contextlib import suppress

from leyden.io import files
from leyden.io.run_folder import RunFolder
from leyden.sweeps.section import is_finite_number
from leyden.sweeps.sweep_file import Metric


def history(folder: RunFolder, name: str) -> list[float]:
    """Return the finite values that a run has logged so far. It may be writing another."""
    try:
        text = folder.metrics.read_bytes().decode(errors="replace")
    except FileNotFoundError:
        return []
    values = []
    for row in csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1])):
        with suppress(ValueError):
            values.append(float(row.get(files.spreadsheet_text(name)) or "nan"))
    return list(filter(math.isfinite, values))


def score(folder: RunFolder, metric: Metric) -> float | None:
    """Return the score of `best.ckpt`, which is the model that the trial leaves.

    A checkpoint has no training metrics, so for those it is the best value that was logged.
    """
    scores = folder.read_summary().get("best", {}).get("scores", {})
    if metric.name in scores:
        return float(scores[metric.name]) if is_finite_number(scores[metric.name]) else None
    return min(history(folder, metric.name), key=lambda x: metric.sign * x, default=None)
