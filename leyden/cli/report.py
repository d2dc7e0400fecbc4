"""`report`: an HTML page or a table of scores for one run, for several, or for a sweep."""

import argparse
import logging
import sys
from pathlib import Path
from typing import Any

from leyden.cli import replacing
from leyden.cli.plain_parser import PlainParser
from leyden.errors import Interrupted
from leyden.io import ownership, terminal
from leyden.io.run_folder import RunFolder
from leyden.io.text import STANDARD_STREAM
from leyden.reports import comparison_page, discovery, page, run_page, score_table, sweep_page
from leyden.reports.markup import Html
from leyden.reports.runs import Run

log = logging.getLogger(__name__)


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
    written = None if score_table.is_named(path) else _page(runs, swept)
    for problem in (problem for each in runs for problem in each.problems):
        print(terminal.printable(f"Warning: {problem}"), file=sys.stderr)
    if written is None:
        _write_scores(path, runs, swept)
    elif str(options.output) == STANDARD_STREAM:
        terminal.write(sys.stdout.buffer, written.encode())
        return
    else:
        if path.name != default.name and not path.exists():  # a run's page is for this command
            replacing.require_unreserved(path)
        page.write(path, written)
    print(terminal.printable(f"Report: {path}"))


def write_for(folder: RunFolder, config: dict[str, Any] | None = None) -> None:
    """Write a run's own report as it ends. The run has its results, so nothing here fails it."""
    try:
        ended = Run.read(folder.path, config=config)
        page.write(folder.report, run_page.report(ended))
        for problem in ended.problems:
            log.warning("The report is incomplete: %s", problem)
    except Interrupted:
        raise
    except Exception as error:
        log.warning("No report was written: %s", error)


def _page(runs: list[Run], swept: sweep_page.Sweep | None) -> Html:
    if swept:
        return sweep_page.report(swept)
    return run_page.report(runs[0]) if len(runs) == 1 else comparison_page.report(runs)


def _write_scores(path: Path, runs: list[Run], swept: sweep_page.Sweep | None) -> None:
    ownership.require_replaceable(path, score_table.is_in, "a report's table", "--output")
    replacing.require_unreserved(path)
    parameters = {trial.name: trial.parameters for trial in swept.trials} if swept else {}
    with replacing.replacing(path) as file:
        file.write(score_table.encode(path, runs, parameters))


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
        "named and in the working folder if several are. A name that ends in .csv, .tsv, .tex, .md "
        "or .json gets each run's scores in that form. Only an earlier report is replaced.",
    )
    return parser
