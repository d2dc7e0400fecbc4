"""Neither a terminal nor a spreadsheet obeys a name from the user's files."""

import csv
import io
import json
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from leyden.callbacks.predictions import PredictionWriter
from leyden.cli import display, process
from leyden.models.kg import exporting
from leyden.sweeps import display as sweep_display
from tests import harness
from tests.leyden.reports import pages

NAME = "\x1b]0;x\x9b[red]:smile:[/]"
SHOWN = r"\x1b]0;x\x9b[red]:smile:[/]"
SWEEP = SimpleNamespace(
    metric=SimpleNamespace(name=NAME),
    space=SimpleNamespace(parameters=[SimpleNamespace(name=NAME)]),
)
TRIAL = {"number": 0, "status": "finished", "score": 1.0, "parameters": {NAME: NAME}}


def assert_text(shown):
    assert SHOWN in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    "show",
    [
        lambda: display.say(NAME),
        lambda: display.table([{NAME: NAME}]),
        lambda: display.scores({NAME: 1.0}, {"protocol": {"labels": NAME}}),
        lambda: display.verdict({"verdict": "failed", "reason": NAME}),
        lambda: sweep_display.say(NAME),
        lambda: sweep_display.result(NAME),
        lambda: sweep_display.table(SWEEP, [TRIAL]),
    ],
)
def test_each_kind_of_display(show, capsys):
    show()
    assert_text("".join(capsys.readouterr()))


def test_a_librarys_warning():
    with process.prepared():
        assert_text(warnings.formatwarning(NAME, UserWarning, "library.py", 1))


def test_a_reports_warnings_and_path():
    folder = pages.write_run(NAME.replace("/]", "/]x"))
    (folder / "metrics.csv").write_text("no step\n")
    result = harness.run("report", folder).succeeded()
    assert_text(result.out)
    assert_text(result.err)


@pytest.mark.parametrize(("terminal", "written"), [(True, SHOWN), (False, NAME)])
def test_predictions_are_exact_unless_they_go_to_a_terminal(terminal, written):
    class Stream(io.BytesIO):
        def isatty(self):
            return terminal

    stream, trainer = Stream(), SimpleNamespace(global_rank=0, world_size=1)
    PredictionWriter(stream).on_predict_batch_end(trainer, None, [NAME], ["input"], 0)
    assert stream.getvalue().decode() == f"{written}\n"


@pytest.mark.slow
def test_a_graph_s_names_from_its_file_to_the_closing_summary():
    rows = (f"{NAME}{n}\t{NAME}\t{NAME}{(n + k) % 12}\n" for n in range(12) for k in (1, 2, 3))
    Path("graph.tsv").write_text("".join(rows), "utf-8")
    result = harness.run("fit", *harness.TINY_KG, "--data.root=graph.tsv").succeeded()
    assert_text(result.out + result.err)


def test_exported_names_are_no_formulas_and_can_be_read_back():
    formulas = ["=1+1", "+a", "-LRB-", "@me", "\t=1"]
    others = ["'=1+1", '"=1+1"', '"open', '5" disk', "a\t=1", "a\r=1", "-1", "plain"]
    names = formulas + others
    tables = [exporting.NamedVectors("entities", torch.eye(len(names)), names, names)]
    exporting.write_vectors(Path(), tables)
    exporting.write_projector(Path(), tables)
    with Path("entities.tsv").open(newline="") as file:
        rows = list(csv.reader(file, delimiter="\t"))
    assert [row[0] for row in rows] == [f"'{name}" for name in formulas] + others
    assert [list(map(float, row[1:])) for row in rows] == torch.eye(len(names)).tolist()
    assert json.loads(Path("names.json").read_text()) == {"entities": names}
    labels = Path("projector/entities.labels.tsv").read_text().splitlines()
    assert len(labels) == len(names)
    assert [x for x in labels if x.lstrip('"')[0] in "=+-@"] == ["-1"]
