"""`report`: an HTML page or a table of scores for one run, for several, or for a sweep."""

import argparse
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from leyden.cli import replacing, usage
from leyden.cli.plain_parser import PlainParser
from leyden.errors import Interrupted, require
from leyden.io import ownership, tables, terminal
from leyden.io.run_folder import RunFolder, to_json
from leyden.io.text import STANDARD_STREAM
from leyden.reports import (
    comparison_page,
    discovery,
    page,
    paper_table,
    run_page,
    score_table,
    seeds,
    sweep_page,
)
from leyden.reports.markup import Html
from leyden.reports.results import Results
from leyden.reports.runs import Run
from leyden.reports.seeds import SeedGroup

log = logging.getLogger(__name__)
_READABLE_COLUMNS = 4


def run(arguments: list[str]) -> None:
    """Write the page or the table, and say where it is."""
    options = _parser().parse_intermixed_args(arguments)
    named = [path.expanduser() for path in options.folders]
    # `runs/*` also matches the report that `report runs` wrote.
    folders = [x for x in named if not (page.is_report(x) or score_table.is_in(x))] or named
    swept = None
    if len(folders) == 1 and sweep_page.is_sweep(folders[0]):
        swept = sweep_page.Sweep.read(folders[0])
    runs = swept.runs if swept else discovery.runs_in(folders)
    default = RunFolder(folders[0] if len(folders) == 1 else Path()).report
    path = options.output.expanduser() if options.output else default
    wanted = [name for name in re.split(r"[\s,]+", options.metrics or "") if name]
    is_page = not score_table.is_named(path)
    is_paired = path.suffix.lower() == ".json" and len(folders) == 2
    is_compared = is_paired or tables.form_of(path) or (is_page and len(runs) > 1)
    results = None
    if is_compared and not swept:
        sides = None if tables.form_of(path) else _sides(folders, runs, is_paired)
        results = Results(runs, wanted, sides)
    require(results or not wanted, "--metrics is for a table, or a comparison of several runs.")
    written = _page(runs, results, swept) if is_page else None
    warnings = [problem for each in runs for problem in each.problems]
    for problem in warnings + _about(path, results, is_page):
        print(terminal.printable(f"Warning: {problem}"), file=sys.stderr)
    if written is None:
        _write(path, _scores(path, runs, results, swept))
    elif str(options.output) == STANDARD_STREAM:
        terminal.write(sys.stdout.buffer, written.encode())
        return
    else:
        if path.name != default.name and not path.exists():  # a run's page is for this command
            replacing.require_unreserved(path)
        page.write(path, written)
    print(terminal.printable(f"Report: {path}"))


def _about(path: Path, results: Results | None, is_page: bool) -> list[str]:
    """Return what the file's reader might not expect. A page says the rest itself."""
    if is_page:
        is_plain = path.suffix.lower() in ("", ".html", ".htm")
        return [] if is_plain else [f"{path} gets HTML. Tables end in .csv, .tsv, .tex or .md."]
    if results is None:
        return []
    said = results.left_out() + ([caveat] if (caveat := results.caveat()) else [])
    if tables.form_of(path) == ".tex" and (count := len(results.metrics)) > _READABLE_COLUMNS:
        said.append(f"{count} scores will be shrunk to fit a page; --metrics chooses fewer.")
    return said


def write_scores(path: Path, runs: list[Run]) -> None:
    """Write some runs' table, or for JSON each one's scores."""
    _write(path, _scores(path, runs, Results(runs) if tables.form_of(path) else None, None))


def _write(path: Path, table: bytes) -> None:
    require_free_for_table(path)
    with replacing.replacing(path) as file:
        file.write(table)


def require_free_for_table(path: Path) -> None:
    ownership.require_replaceable(path, score_table.is_in, "a report's table", "--output")
    replacing.require_unreserved(path)


def write_for(folder: RunFolder, config: dict[str, Any] | None = None) -> None:
    """Write a run's own report as it ends. The run has its results, so nothing here fails it."""
    with _only_warning():
        ended = Run.read(folder.path, config=config)
        page.write(folder.report, run_page.report(ended))
        for problem in ended.problems:
            log.warning("The report is incomplete: %s", problem)


def write_comparison(folder: Path, runs: list[Run]) -> Path | None:
    """Likewise write an experiment's page, and return where it is."""
    with _only_warning():
        page.write(path := RunFolder(folder).report, _page(runs, Results(runs), None))
        return path
    return None


@contextmanager
def _only_warning() -> Iterator[None]:
    try:
        yield
    except Interrupted:
        raise
    except Exception as error:
        log.warning("No report was written: %s", error)


def _sides(folders: list[Path], runs: list[Run], is_paired: bool) -> list[SeedGroup] | None:
    """Return the runs of each of two folders, if it is those that are compared.

    They may well be two seeds of one configuration, or one run twice.
    """
    if len(folders) != 2 or not (is_paired or len(seeds.groups(runs)) == 1):
        return None
    by_path, sides = {run.folder.path.resolve(): run for run in runs}, []
    for folder in folders:
        first, *others = seeds.groups([by_path[path] for path in discovery.paths_in([folder])])
        require(
            not others,
            f"{folder} holds runs of several configurations. Name one run, or one experiment's "
            "folder, for each side; or write a table.",
        )
        sides.append(first)
    return sides


def _page(runs: list[Run], results: Results | None, swept: sweep_page.Sweep | None) -> Html:
    if swept:
        return sweep_page.report(swept)
    if results is None or len(runs) == 1:
        return run_page.report(runs[0])
    return comparison_page.report(runs, results)


def _scores(
    path: Path, runs: list[Run], results: Results | None, swept: sweep_page.Sweep | None
) -> bytes:
    if results is None:
        parameters = {trial.name: trial.parameters for trial in swept.trials} if swept else {}
        return score_table.encode(path, runs, parameters)
    if form := tables.form_of(path):
        return paper_table.encode(form, results)
    for row in results.rows:
        require(
            row.tests,
            f"{row.label} has no test scores to compare, or stale ones. Record them with "
            f"`{usage.program()} test --run_dir`.",
        )
    require(
        results.contrasts,
        "A paired test needs each test item's statistics, and these runs share none. A plugin "
        "gives them by `scored_items`.",
    )
    compared = {each.metric: paper_table.of_contrast(each) for each in results.contrasts}
    return to_json(compared).encode(errors="backslashreplace")


def _parser() -> argparse.ArgumentParser:
    parser = PlainParser("report")
    parser.add_argument(
        "folders",
        metavar="FOLDER",
        nargs="+",
        type=Path,
        help="A run's folder, a sweep's, or a folder of runs.",
    )
    parser.add_argument(
        "--output",
        metavar="FILE",
        type=Path,
        help="The page; - is standard output. By default report.html, in the folder if one is "
        "named and in the working folder if several are. A name that ends in .csv, .tsv, .tex or "
        ".md gets a table, with a row for each configuration. One in .json gets the paired tests "
        "of two folders, and otherwise each run's scores. Only an earlier report is replaced.",
    )
    parser.add_argument(
        "--metrics",
        metavar="NAMES",
        help="Compare only these, as in bleu,chrf. Fewer comparisons need less correction.",
    )
    return parser
