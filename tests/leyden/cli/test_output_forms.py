"""What `--output` holds under each suffix, and a `predict` that cannot answer every input."""

import csv
import json
from pathlib import Path

import pytest

from leyden.testing.references import finished_run
from tests import harness, plugins
from tests.harness import run

LINES = "bad \x1b[2J\n1 2 3 4\n=1+1\n-4 -3 -2 -1\n"


class Choosy(plugins.Judged):
    def predict(self, inputs):
        return [self._answer(line) for line in inputs]

    def _answer(self, line):
        try:
            return {"y": sum(map(float, line.split())), "signs": ["-" in line]}
        except ValueError:
            return {"error": f"{line} is not numbers."}


@pytest.fixture(scope="module")
def model(isolated, tmp_path_factory):
    folder = finished_run(tmp_path_factory, f"--model={__name__}.Choosy", *plugins.REGRESSION[1:])
    return [f"--ckpt_path={folder}/checkpoints/best.ckpt", f"--allow_import=[tests,{__name__}]"]


def rows(name, delimiter=","):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_scores_take_the_form_of_the_name_and_replace_their_own_table(model):
    for name in ("s.txt", "s.CSV", "s.CSV", "s.tsv", "s.tex", "s.tex", "s.Md", "s.Md"):
        run("validate", *model, "--output", name).succeeded()
    scores = json.loads(Path("s.txt").read_text())
    loss, baseline = scores["val/loss"], scores["val/baseline/loss"]
    expected = [["metric", "score", "baseline"], ["val/loss", str(loss), str(baseline)]]
    assert rows("s.CSV") == rows("s.tsv", "\t") == [*expected, ["val/gain", str(-loss), ""]]
    assert "\nval/gain & -" in Path("s.tex").read_text()
    assert "\n| val/gain | -" in Path("s.Md").read_text()


@pytest.mark.parametrize(
    ("command", "name", "contents"),
    [
        ("validate", "labels.csv", "path,label\na.png,cat\n"),
        ("validate", "paper.tex", "\\section{Results}\n"),
        ("validate", "notes.md", "{}"),
        ("predict", "labels.csv", "input,y\n1 2 3 4,10\n"),
        ("predict", "scores.csv", "metric,score,baseline\n"),
        ("predict", "blank.tsv", "\nmine\n"),
    ],
)
def test_any_other_table_is_left_alone(model, command, name, contents):
    Path(name).write_text(contents)
    for stdin in (LINES, ""):
        run(command, *model, "--output", name, stdin=stdin).refused(name, "choose another")
        assert Path(name).read_text() == contents


def test_predictions_are_no_table_of_scores(model):
    run("predict", *model, "--input=missing", "--output=p.TEX").refused("p.TEX", ".csv")


def test_unanswered_inputs_are_counted_and_the_rest_are_kept(model):
    result = run("predict", *model, "--output=out.jsonl", stdin=LINES + "x\ny\n")
    result.refused("4 of 6 inputs", r"Input 1: bad \x1b[2J is", "Input 3: =1+1", "1 more")
    assert "\x1b" not in result.err
    outputs = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [each.get("y") for each in outputs] == [None, 10, None, -10, None, None]


TABLE = [
    ["input", "y", "signs", "error"],
    ["bad \x1b[2J", "", "", "bad \x1b[2J is not numbers."],
    ["1 2 3 4", "10.0", "[false]", ""],
    ["'=1+1", "", "", "'=1+1 is not numbers."],
    ["'-4 -3 -2 -1", "-10.0", "[true]", ""],
]


def test_any_modules_predictions_make_a_table_whatever_the_chunks(model):
    Path("p.csv").write_text("input,y,y_2,error\n")  # as another setting could have left it
    for size in (1, 9):
        run("predict", *model, "--output=p.csv", f"--chunk_size={size}", stdin=LINES).refused()
        assert rows("p.csv") == TABLE


def test_a_module_may_lay_out_its_own_rows(model, monkeypatch):
    def prediction_rows(self, given, output):
        return [{"term": float(x), "sum": output["y"]} for x in given.split()]

    monkeypatch.setattr(Choosy, "prediction_rows", prediction_rows, raising=False)
    run("predict", *model, "--output=p.TSV", stdin="1 -2\n\n3\n").succeeded()
    assert Path("p.TSV").read_text() == "term\tsum\n1.0\t-1.0\n-2.0\t-1.0\n3.0\t3.0\n"


@pytest.mark.slow
def test_two_ranks_write_the_same_table_and_fail_once(model):
    Path("in.txt").write_text(LINES)
    files = ["--input=in.txt", "--output=p.csv", "--chunk_size=1", "--trainer.devices=2"]
    result = harness.spawn("predict", *model, *files).refused("2 of 4 inputs")
    assert result.err.count("could not be answered") == 1
    assert rows("p.csv") == TABLE
