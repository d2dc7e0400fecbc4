"""Run folders that earlier releases wrote must go on opening. Never regenerate one.

A folder is named for its format; those with an architecture's name hold the unsupervised parts.
Each has a tiny translator on the generated sample, stopped part-way, and `expected.json`, which is
what the release that wrote it computed.
"""

import json
import shutil
from pathlib import Path

import pytest

import leyden
from leyden.checkpoint import FORMAT_VERSION
from tests import harness
from tests.harness import run


@pytest.fixture(params=[*range(1, FORMAT_VERSION + 1), "1-transformer", "1-bilstm"])
def expected(request):
    shutil.copytree(Path(__file__).parent / str(request.param), "run")
    return json.loads(Path("run/expected.json").read_text("utf-8"))


def test_its_checkpoint_predicts_as_it_did(expected):
    model = leyden.load("run/checkpoints/last.ckpt")
    assert model.predict(expected["inputs"]) == expected["outputs"]
    lists = leyden.load("run/checkpoints/last.ckpt", n_best=2).predict(expected["inputs"])
    scores = [each["score"] for line in lists for each in line["translations"]]
    assert scores == pytest.approx(expected["scores"], abs=1e-4)


def test_it_resumes_to_the_same_result(expected):
    assert "Resuming from step" in run("fit", "--run_dir=run").succeeded().err
    # Another CPU or library version rounds differently.
    perplexity = harness.metrics("run")[-1]["val/perplexity"]
    assert perplexity == pytest.approx(expected["final_perplexity"], rel=0.01)
