"""The examples, copied out of the checkout and run against the installed wheel."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests import harness
from tests.models.parser.parsers import write_treebank
from tests.models.pbsmt.corpora import write_unpaired

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def project(in_empty_folder, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    shutil.copytree(harness.CHECKOUT / "examples", "project")
    monkeypatch.chdir("project")


@pytest.mark.parametrize(
    ("chosen", "outcome"),
    [
        ("learns or lone", r"8 passed"),
        # sentiment does not shard, the others leave out three ranks, and transe one precision.
        pytest.param("", r"\d+ passed, 11 skipped", marks=pytest.mark.exhaustive),
    ],
    ids=["in brief", "in full"],
)
def test_the_examples_pass_the_contract(wheel, tmp_path, chosen, outcome):
    inside = f"import leyden\nassert leyden.__file__.startswith({str(wheel)!r})\n"
    Path("conftest.py").write_text(inside)
    # With -P, the plugins are found as the `pytest` command would find them.
    program = [wheel / "env/bin/python", "-P", "-m", "pytest", "-k", chosen]
    result = harness.Job(f"--basetemp={tmp_path}/inner", program=program).result(timeout=1800)
    assert result.status == 0, result.out + result.err
    assert re.search(outcome, result.out), result.out


@pytest.mark.parametrize(
    ("name", "metric", "setting", "values", "shown"),
    [
        ("sentiment", "val/accuracy", "dim", [2, 16], "Confused labels"),
        ("transe", "val/mrr", "norm", [1, 2], "TransEPredictor"),
    ],
    ids=["sentiment", "transe"],
)
@pytest.mark.exhaustive
def test_an_example_is_swept_and_reported(wheel, name, metric, setting, values, shown):
    sweep = {
        "method": "grid",
        "metric": {"name": metric, "goal": "maximize"},
        "command": ["leyden", "fit", "--config", f"{name}.yaml", "${args}"],
        "parameters": {f"model.{setting}": {"values": values}},
    }
    Path("sweep.yaml").write_text(json.dumps(sweep))
    short = ["--trainer.max_steps=20", "--trainer.val_check_interval=10"]
    leyden = {"program": [wheel / "env/bin/leyden"]}
    harness.spawn("sweep", "--config=sweep.yaml", "--run_dir=swept", *short, **leyden).succeeded()

    trials = json.loads(Path("swept/ranking.json").read_text())["trials"]
    assert [trial["status"] for trial in trials] == ["finished"] * 2
    assert trials[0]["score"] > trials[1]["score"]
    assert f"model.{setting}" in Path("swept/report.html").read_text()
    for trial in trials:
        folder = Path("swept", trial["folder"])
        model = harness.load(folder, "best")["leyden"]["config"]["model"]
        assert model["class_path"].startswith(f"{name}.")
        assert model["init_args"][setting] == trial["parameters"][f"model.{setting}"]
        report = (folder / "report.html").read_text()
        assert metric in report
        assert shown in report
    assert f"class_path: {name}." in Path("swept/best.yaml").read_text()


def test_an_installed_wheel_runs_every_auto_recipe(wheel):
    harness.write_corpus("corpus")
    write_unpaired("texts")
    harness.write_graph("facts.tsv")
    harness.write_pictures("pets")
    write_treebank("treebank")
    small = {"model.dim": 16, "model.max_length_ratio": 0.1, "model.beam_size": 1}
    unpaired = {"data.langs": "en,xx", "data.rough.rounds": 0, "data.max_held_out": 10}
    given = {
        "nmt/auto.yaml": {"data.root": "corpus", "data.langs": "en,fr", **small},
        "nmt/auto-unsupervised.yaml": {"data.root": "texts", **unpaired, **small},
        "kg/auto.yaml": {"data.root": "facts.tsv"},
        "image/auto.yaml": {"data.root": "pets", "data.size": 28, "model.pretrained": False},
        "parser/auto.yaml": {"data.root": "treebank"},
    }
    script = (
        f"import leyden\nassert leyden.__file__.startswith({str(wheel)!r})\n"
        f"for recipe, settings in {given!r}.items():\n"
        "    assert leyden.fit(recipe, {**settings, 'trainer.max_steps': 2}).scores"
    )
    harness.Job("-c", script, program=[wheel / "env/bin/python"]).result(timeout=600).succeeded()
