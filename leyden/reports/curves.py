"""The curves in `metrics.csv`, and what each is about."""

import csv
import math
import re
from pathlib import Path
from typing import Literal

from leyden.errors import UserError, require
from leyden.io.text import TextReader

Point = tuple[float, float]
Curve = list[Point]
Topic = Literal["Learning curves", "Schedules", "Throughput"]
_THROUGHPUT_METRIC = re.compile(r"_per_second$|_seconds$|^train/time_share/")


def read(path: Path) -> dict[str, Curve]:
    """Return each metric's finite values against the step."""
    rows = csv.reader(TextReader(options=None).lines(path))
    try:
        header = [name.strip() for name in next(rows)]
        require("step" in header, f"{path} has no column called step; restore the run's own file.")
        numbered = [(rows.line_num, row) for row in rows if any(map(str.strip, row))]
    except csv.Error as error:
        raise UserError(f"{path}, line {rows.line_num}: {error}.") from None
    if numbered and len(numbered[-1][1]) < len(header):
        numbered.pop()  # the run was killed while writing it, or is writing it now
    curves: dict[str, Curve] = {name: [] for name in header}
    for line, row in numbered:
        try:
            cells = {name: float(x) for name, x in zip(header, row, strict=True) if x.strip()}
            step = int(cells["step"])
        except (ValueError, KeyError, OverflowError):
            raise UserError(
                f"{path}, line {line}, is not a step and its metrics; restore the run's own file."
            ) from None
        for name, value in cells.items():
            if math.isfinite(value):
                curves[name].append((step, value))
    return {
        re.sub(r"^'(?=[=+\-@])", "", name): sorted(curve)  # undoes `files.spreadsheet_text`
        for name, curve in curves.items()
        if curve and name not in ("step", "epoch")
    }


def topic(name: str) -> Topic:
    if name.startswith(("lambda/", "lr/", "lr-")):  # the last is LearningRateMonitor's
        return "Schedules"
    return "Throughput" if _THROUGHPUT_METRIC.search(name) else "Learning curves"


def downsample(curve: Curve, most: int) -> Curve:
    """Keep the ends, and the lowest and highest point of each stretch, so that spikes survive."""
    if len(curve) <= most:
        return curve
    size = math.ceil(len(curve) / (most // 2 - 1))
    kept = {curve[0], curve[-1]}
    for start in range(0, len(curve), size):
        stretch = curve[start : start + size]
        kept |= {pick(stretch, key=lambda point: point[1]) for pick in (min, max)}
    return sorted(kept)
