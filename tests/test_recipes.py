"""The recipes at full size, or on their real data."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from leyden.datamodules.folders import data_folder
from leyden.text import TextReader
from tests import harness
from tests.harness import run

pytestmark = pytest.mark.slow


def require_multi30k():
    folder = data_folder() / "multi30k"
    if len(list(folder.glob("*.en.gz")) + list(folder.glob("*.fr.gz"))) < 6:
        pytest.skip(f"Multi30k is not in {folder}; set LEYDEN_DATA")
    return folder


def test_the_demo_reaches_80_bleu(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    harness.Job("fit", "--config=nmt.yaml", "--run_dir=run").result(timeout=900).succeeded()
    scores = harness.summary("run")["best"]["scores"]
    assert min(scores["val/bleu/en-fr"], scores["val/bleu/fr-en"]) >= 80


def test_a_short_multi30k_run_learns_and_sacrebleu_agrees(monkeypatch):
    folder = require_multi30k()
    assert "29,000" in run("check", "--config=nmt/multi30k.yaml").succeeded().out
    monkeypatch.delenv("OMP_NUM_THREADS")
    fit = ["fit", "--config=nmt/multi30k.yaml", "--trainer.max_steps=500", "--run_dir=run"]
    harness.Job(*fit).result(timeout=900).succeeded()
    checkpoint, source = "--ckpt_path=run/checkpoints/best.ckpt", folder / "test_2016_flickr.en.gz"
    run("test", checkpoint, "--output=scores.json").succeeded()
    run("predict", checkpoint, "--input", source, "--output=out.fr").succeeded()
    references = TextReader().lines(folder / "test_2016_flickr.fr.gz")
    Path("ref.fr").write_text("\n".join(references) + "\n", encoding="utf-8")
    sacrebleu = [
        sys.executable,
        "-m",
        "sacrebleu",
        "ref.fr",
        "-i",
        "out.fr",
        "-lc",
        "-b",
        "-w",
        "3",
    ]
    ours = json.loads(Path("scores.json").read_text())["test/bleu_lc/en-fr"]
    assert ours == pytest.approx(float(subprocess.check_output(sacrebleu)), abs=0.002)
    assert ours > 25


def test_a_short_unsupervised_multi30k_run_translates():
    require_multi30k()
    short = ["--trainer.max_steps=100", "--data.rough.rounds=0", "--model.beam_size=1"]
    run("fit", "--config=nmt/multi30k-unsupervised.yaml", *short, "--run_dir=run").succeeded()
    summary = harness.summary("run")
    assert summary["best"]["monitor"] == "val/round_trip"
    assert not any(role.startswith("train") for role in summary["checksums"])
    assert summary["best"]["scores"]["val/bleu_lc"] > 5
