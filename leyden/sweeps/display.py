"""What a sweep prints for people to read."""

import json
import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from leyden.io.terminal import printable
from leyden.sweeps.sweep_file import Sweep


def say(line: str) -> None:
    """Print progress, on standard error."""
    print(printable(line), file=sys.stderr, flush=True)


def result(line: str) -> None:
    print(printable(line))


def shown(value: Any) -> str:
    """Return a score or a parameter's value, short enough for a line."""
    if isinstance(value, float):
        return f"{value:.5g}"
    return printable(value) if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def table(sweep: Sweep, rows: list[dict[str, Any]]) -> None:
    """Print a ranking's rows."""
    names = [parameter.name for parameter in sweep.space.parameters]
    ranking = Table(box=box.SIMPLE_HEAD, show_edge=False)
    judged = any(row.get("verdict") == "failed" for row in rows)
    for column in ("trial", "status", *["verdict"] * judged, sweep.metric.name, *names):
        ranking.add_column(printable(column), justify="right", overflow="fold")
    for row in rows:
        score = "" if row["score"] is None else row["score"]
        first = (row["number"], row["status"], *[row.get("verdict", "")] * judged, score)
        ranking.add_row(*map(shown, (*first, *row["parameters"].values())))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print("", ranking, "")
