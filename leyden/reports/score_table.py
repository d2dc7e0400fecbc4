"""Each run's scores as JSON, a sweep's trials as a table, and knowing any table of a report."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leyden.io import tables
from leyden.io.metric_names import baseline_name
from leyden.io.run_folder import to_json
from leyden.reports import paper_table
from leyden.reports.comparison_page import Comparison
from leyden.reports.components import setting
from leyden.reports.markup import is_number
from leyden.reports.runs import Run

_FIRST_COLUMNS = ["run", "status", "verdict", "step"]


def is_named(path: Path) -> bool:
    """Whether a file's name asks for scores, and not for a page."""
    return bool(tables.form_of(path)) or path.suffix.lower() == ".json"


def encode(path: Path, runs: Sequence[Run], parameters: Mapping[str, dict[str, Any]]) -> bytes:
    """Return the file's contents.

    Args:
        parameters: For the trials of a sweep, by name, the settings that were swept.
    """
    if (form := tables.form_of(path)) is None:
        entries = [_entry(run, parameters.get(run.name)) for run in runs]
        return to_json({"runs": entries}).encode(errors="backslashreplace")
    metrics = Comparison(runs).metrics
    if form in tables.DELIMITERS:  # which have room for scores by class or by direction
        metrics = list(dict.fromkeys([*metrics, *(name for run in runs for name in run.scores)]))
    logged = [run.validation for run in runs]
    paired = (name for metric in metrics for name in (metric, baseline_name(metric)))
    names = [name for name in paired if any(name in scores for scores in logged)]
    swept = list(dict.fromkeys(key for each in parameters.values() for key in each))
    rows = [
        [
            *(run.name, run.status, run.verdict, run.best_step),
            *map(scores.get, names),
            *(_cell(parameters.get(run.name, {}).get(key, "")) for key in swept),
        ]
        for run, scores in zip(runs, logged, strict=True)
    ]
    return tables.encode(form, [*_FIRST_COLUMNS, *names, *swept], rows)


def is_in(path: Path) -> bool:
    """Whether a file holds a table or the JSON of a report."""
    if tables.form_of(path):
        columns = tables.columns_in(path)
        return any(columns[: len(x)] == x for x in (_FIRST_COLUMNS, paper_table.FIRST_COLUMNS))
    if not (is_named(path) and path.is_file()):
        return False
    try:
        stored = json.loads(path.read_bytes())
        if stored.keys() == {"runs"}:
            return all(x.keys() >= {*_FIRST_COLUMNS, "scores"} for x in stored["runs"])
        return bool(stored) and all(x.keys() >= {"difference", "p_holm"} for x in stored.values())
    except (ValueError, TypeError, AttributeError):
        return False


def _entry(run: Run, parameters: dict[str, Any] | None) -> dict[str, Any]:
    first = (run.name, run.status, run.verdict or None, run.best_step)
    entry: dict[str, Any] = dict(zip(_FIRST_COLUMNS, first, strict=True))
    entry |= {"reason": run.reason} if run.reason else {}
    entry |= {} if parameters is None else {"parameters": parameters}
    tested = run.tested.outcome.scores if run.tested and parameters is None else {}
    return entry | {"scores": run.validation | tested}


def _cell(value: Any) -> tables.Cell:
    return value if is_number(value) else setting(value)
