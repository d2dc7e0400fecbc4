"""Run folders that earlier releases wrote must go on opening. Never regenerate one.

A folder is named for its format; those with an architecture's name hold the unsupervised parts.
Each has a tiny model on its generated sample, stopped part-way, and `expected.json`, which is
what the release that wrote it computed.
"""

import json
import shutil
from pathlib import Path

import pytest

import leyden
from leyden.datamodules.samples import shapes
from leyden.models.nmt import translate
from tests import harness
from tests.harness import run


def assert_joins_a_comparison(metric):
    run("test", "--run_dir=run").succeeded()
    run("report", "run", "run", "--output=compared.json").succeeded()
    assert json.loads(Path("compared.json").read_text())[metric]["p"] == 1


@pytest.fixture(params=["1", "1-transformer", "1-bilstm"])
def expected(request):
    shutil.copytree(Path(__file__).parent / str(request.param), "run")
    return json.loads(Path("run/expected.json").read_text("utf-8"))


def test_its_checkpoint_predicts_as_it_did(expected, monkeypatch):
    # These barely trained models loop, which that release left in its output.
    monkeypatch.setattr(translate, "without_loops", lambda output, *_: output)
    model = leyden.load("run/checkpoints/last.ckpt")
    assert model.predict(expected["inputs"]) == expected["outputs"]
    lists = leyden.load("run/checkpoints/last.ckpt", n_best=2).predict(expected["inputs"])
    scores = [each["score"] for line in lists for each in line["translations"]]
    assert scores == pytest.approx(expected["scores"], abs=1e-4)


@pytest.mark.slow
def test_it_resumes_to_the_same_result(expected):
    assert "Resuming from step" in run("fit", "--run_dir=run").succeeded().err
    # Another CPU or library version rounds differently.
    perplexity = harness.metrics("run")[-1]["val/perplexity"]
    assert perplexity == pytest.approx(expected["final_perplexity"], rel=0.01)
    assert_joins_a_comparison("test/bleu")


@pytest.mark.parametrize("task", ["kg", "image"])
def test_the_other_tasks_runs_predict_and_resume_as_they_did(task):
    shutil.copytree(Path(__file__).parent / f"1-{task}", "run")
    expected = json.loads(Path("run/expected.json").read_text("utf-8"))
    model = leyden.load("run/checkpoints/last.ckpt", top_k=3)
    if task == "kg":
        (output,) = model.predict("person-3\tlives_in\t?")
        top = {each["entity"]: each["score"] for each in output["answers"]}
    else:
        (output,) = model.predict(shapes.draw("star"))
        top = {each["label"]: each["probability"] for each in output["top"]}
    assert top == pytest.approx(expected["top"], abs=1e-3)
    assert "Resuming from step" in run("fit", "--run_dir=run").succeeded().err
    assert harness.metrics("run")[-1]["train/loss"] == pytest.approx(
        expected["final_loss"], rel=0.01
    )
    assert_joins_a_comparison("test/mrr" if task == "kg" else "test/top1")


@pytest.mark.parametrize("model", ["parser", "syntaxnet"])
def test_parsers_predict_and_resume_as_they_did(model):
    shutil.copytree(Path(__file__).parent / f"1-{model}", "run")
    expected = json.loads(Path("run/expected.json").read_text("utf-8"))
    (output,) = leyden.load("run/checkpoints/last.ckpt", beam_size=2, n_best=2).predict(
        expected["input"]
    )
    lines = output.splitlines()
    assert lines[4 : lines.index("")] == expected["rows"]
    assert float(lines[3].removeprefix("# score = ")) == pytest.approx(expected["score"], abs=0.01)
    assert "Resuming from step" in run("fit", "--run_dir=run").succeeded().err
    assert harness.metrics("run")[-1]["train/loss"] == pytest.approx(
        expected["final_loss"], rel=0.01
    )
    assert_joins_a_comparison("test/las")
