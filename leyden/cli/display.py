"""What the commands print for people to read."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from leyden.cli import usage
from leyden.config.sizing import Choice
from leyden.io.metric_names import baseline_name, is_baseline, is_bound
from leyden.io.run_folder import RunFolder
from leyden.io.terminal import printable
from leyden.protocols import Predicts
from leyden.reports import page
from leyden.reports.markup import like
from leyden.statistics.bootstrap import CONFIDENCE


def say(*lines: str, stderr: bool = False) -> None:
    """Print text as it is: unwrapped, so that commands can be copied."""
    for line in lines:
        _console(stderr).print(printable(line), soft_wrap=True)


def table(rows: Sequence[Mapping[str, Any]], stderr: bool = False) -> None:
    """Print rows under their keys."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for number, column in enumerate(columns):
        shown.add_column(_cell(column), justify="right" if number else "left", overflow="fold")
    for row in rows:
        shown.add_row(*(_cell(row.get(column, "")) for column in columns))
    _console(stderr).print(shown)


def score_rows(values: Mapping[str, float]) -> list[dict[str, Any]]:
    """Return a row for each score, with any interval and baseline of it beside it."""
    paired = set(map(baseline_name, values))
    rows: list[dict[str, Any]] = []
    for name, value in values.items():
        if not (is_baseline(name) and name in paired) and not is_bound(name, values):
            beside = {"baseline": baseline_name(name), "low": f"{name}/low", "high": f"{name}/high"}
            known = {column: values[x] for column, x in beside.items() if x in values}
            rows.append({"metric": name, "score": value, **known})
    return rows


def scores(values: Mapping[str, float], described: Mapping[str, Any]) -> None:
    """Print a table of scores, intervals and baselines, and how they were computed."""
    rows = score_rows(values)
    for row in rows:
        if "low" in row and "high" in row:
            bounds = (like(row["score"], row.pop(end)) for end in ("low", "high"))
            row[f"{CONFIDENCE:.0%} interval"] = " to ".join(bounds)
    table(rows)
    say("", *(f"{name}: {text}" for name, text in described.get("protocol", {}).items()))


def verdict(described: Mapping[str, Any]) -> None:
    """Print any verdict. It goes last, and a failure between rules, so that it is not missed."""
    if described.get("verdict") == "failed":
        rule = "!" * 80
        failure = printable(f"Verdict: failed. {described['reason']}")
        _console(False).print("", rule, failure, rule, sep="\n", style="bold red", soft_wrap=True)
    elif "verdict" in described:
        say("", "Verdict: ok. The model beats the baseline.")


def choices(made: Sequence[Choice]) -> list[str]:
    """Return lines that give each of a sizing rule's choices as its flag, with the reason."""
    values = (x.value if isinstance(x.value, str) else json.dumps(x.value) for x in made)
    flags = [f"--{x.setting} {value}" for x, value in zip(made, values, strict=True)]
    width = max(map(len, flags), default=0)
    lines = [f"  {flag:<{width}}  {x.reason}" for flag, x in zip(flags, made, strict=True)]
    return ["Chosen for this data; a flag overrides any one:", *lines] if made else []


def closing_summary(folder: RunFolder, summary: Mapping[str, Any], model: Any) -> None:
    """Print a finished run's best scores, a few outputs, what to type next and its verdict."""
    best, times = summary["best"], summary["times"]
    minutes, seconds = divmod(round(times["training_seconds"] + times["validation_seconds"]), 60)
    say("", f"Trained for {summary['step']:,} steps in {minutes} min {seconds} s.")
    if best.get("scores"):
        chosen = f"Best {best['monitor']}" if "monitor" in best else "Scores"
        say(f"{chosen} at step {best['step']:,}:", "")
        scores(best["scores"], best)
    for sample in best.get("samples", ()):
        width = max(map(len, sample))
        say("", *(f"{label:>{width}}: {text}" for label, text in sample.items()))
    say("", f"Run folder: {folder.path}")
    if page.is_report(folder.report):
        say(f"Report: {folder.report}")
    if "wandb" in summary:
        say(f"W&B: {summary['wandb']['where']}")
    if best:
        _next_commands(folder, summary, model)
    verdict(best)


def _next_commands(folder: RunFolder, summary: Mapping[str, Any], model: Any) -> None:
    package = type(model).__module__.partition(".")[0]
    if package == "__main__":  # no command can import a script's or notebook's class
        return
    checkpoint = f"--ckpt_path {shlex.quote(str(folder.best))}"
    checkpoint += "" if package == "leyden" else f" --allow_import {package}"
    tested = any(role.startswith("test") for role in summary["checksums"])
    scoring = (
        f"test --run_dir {shlex.quote(str(folder.path))}" if tested else f"validate {checkpoint}"
    )
    say("", "Next:")
    if tested or summary["best"].get("scores"):  # a final model has nothing left to be scored on
        say(f"  {usage.program()} {scoring}")
    if isinstance(model, Predicts):
        say(f"  {usage.program()} predict {checkpoint} --input FILE")


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 10 else f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
