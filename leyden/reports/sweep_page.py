"""The page of a sweep: its ranking, what each parameter did, and its trials compared."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leyden.config.setting_names import setting
from leyden.errors import UserError
from leyden.reports import charts, components, exhibit_html, page
from leyden.reports.comparison_page import Comparison
from leyden.reports.markup import MISSING, Html, duration, is_number, number, section, table
from leyden.reports.runs import Run, is_run

RANKING = "ranking.json"


@dataclass(frozen=True)
class Trial:
    """A line of the ranking. A trial that failed early has no run."""

    name: str
    status: str
    score: float | None
    parameters: dict[str, Any]
    error: str
    verdict: str
    reason: str
    run: Run | None

    @classmethod
    def read(cls, sweep: Path, entry: dict[str, Any]) -> "Trial":
        name, folder, score = f"trial {entry['number']}", sweep / entry["folder"], entry["score"]
        run = Run.read(folder, name) if is_run(folder) else None
        if run and entry["status"] == "stopped":  # to itself it may seem to have finished
            run.summary["status"] = "stopped"
        return cls(
            name,
            str(entry["status"]),
            score if is_number(score) and math.isfinite(score) else None,
            dict(entry["parameters"]),
            str(entry.get("error") or ""),
            str(entry.get("verdict") or ""),
            str(entry.get("reason") or ""),
            run,
        )


@dataclass(frozen=True)
class Sweep:
    """A sweep's trials, the best first."""

    name: str
    metric: str
    goal: str
    trials: list[Trial]

    @classmethod
    def read(cls, folder: Path) -> "Sweep":
        try:
            ranking = json.loads((folder / RANKING).read_bytes())
            trials = [Trial.read(folder, entry) for entry in ranking["trials"]]
            return cls(folder.resolve().name, str(ranking["metric"]), ranking["goal"], trials)
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{folder / RANKING} is damaged. Repeat the sweep's command to write it again, or "
                f"compare the runs in {folder / 'trials'}."
            ) from None

    @property
    def runs(self) -> list[Run]:
        return [trial.run for trial in self.trials if trial.run]


def is_sweep(folder: Path) -> bool:
    return (folder / RANKING).is_file() and (folder / "sweep.yaml").is_file()


def report(sweep: Sweep) -> Html:
    compared = Comparison(sweep.runs)
    keys = list(dict.fromkeys(key for trial in sweep.trials for key in trial.parameters))
    best = next((trial for trial in sweep.trials if trial.score is not None), None)
    exhibits = exhibit_html.sections(best.run, best.name) if best and best.run else Html()
    return page.document(
        sweep.name,
        components.header(sweep.name, f"A sweep to {sweep.goal} {sweep.metric}"),
        components.failure("Verdict: failed, for the best trial", best.reason)
        if best and best.verdict == "failed"
        else Html(),
        components.problems(problem for run in sweep.runs for problem in run.problems),
        _tiles(sweep, best),
        section("Ranking", _ranking(sweep, keys, compared.colours)),
        section(f"{sweep.metric} by parameter", _parameter_charts(sweep, keys, compared.colours)),
        compared.over_seeds(),
        compared.settings(set(map(setting, keys))),
        compared.charts(),
        exhibits,
        compared.protocols(),
    )


def _tiles(sweep: Sweep, best: Trial | None) -> Html:
    statuses = [trial.status for trial in sweep.trials]
    counts = ", ".join(f"{statuses.count(x)} {x}" for x in dict.fromkeys(statuses))
    baseline = best.run.baselines.get(sweep.metric) if best and best.run else None
    return components.tiles(
        (
            f"Best {sweep.metric}",
            number(best and best.score),
            best.name if best else "no score yet",
        ),
        *[("Baseline", number(baseline), "the trivial answer's")] * (baseline is not None),
        ("Trials", number(len(statuses)), counts),
        ("Time", duration(sum(run.seconds or 0 for run in sweep.runs)), "over all trials"),
    )


def _ranking(sweep: Sweep, keys: list[str], colours: dict[str, str]) -> Html:
    errors = any(trial.error for trial in sweep.trials)
    judged = any(trial.verdict for trial in sweep.trials)
    rows = [
        [
            charts.legend_entry(trial.name, colours.get(trial.name, "rest")),
            components.status(trial.status),
            *[components.status(trial.verdict or MISSING)] * judged,
            trial.score,
            *(_short(trial.parameters.get(key, MISSING)) for key in keys),
            trial.run and trial.run.step,
            *[trial.error] * errors,
        ]
        for trial in sweep.trials
    ]
    head = ["trial", "status", *["verdict"] * judged, sweep.metric, *keys, "steps"]
    numeric = range(2 + judged, len(head))
    return table([*head, *["error"] * errors], rows, numeric)


def _parameter_charts(sweep: Sweep, keys: list[str], colours: dict[str, str]) -> Html:
    figures = []
    for key in keys:
        scored = [
            (x.parameters[key], x.score, x.name, colours.get(x.name, "rest"))
            for x in sweep.trials
            if x.score is not None and key in x.parameters
        ]
        if not all(is_number(dot[0]) and math.isfinite(dot[0]) for dot in scored):
            scored = [(components.setting(dot[0]), *dot[1:]) for dot in scored]
        if len({dot[0] for dot in scored}) > 1:
            figures.append(charts.scatter(key, scored))
    return charts.grid(figures)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else components.setting(value)
