"""The commonest training class beside each score, and the verdict."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from leyden.io import checkpoint
from leyden.models.image.evaluation import Evaluation
from leyden.tasks.image.batches import EvaluationBatch, commonest_classes
from leyden.training.verdict import verdict
from tests import harness
from tests.datamodules.image.albums import album, noise
from tests.harness import run
from tests.models.image.classifiers import blank


def scored(labels, predicted, commonest, digests=None):
    evaluation, names = Evaluation(list("abcdefg"), commonest), list(map(str, range(len(labels))))
    batch = EvaluationBatch(blank(len(labels)), torch.tensor(labels), names, 0, digests)
    evaluation.add(batch, F.one_hot(torch.tensor(predicted), 7).float())
    return evaluation.finish()


def scores(*arguments):
    out = run(*arguments, "--output=scores.json").succeeded().out
    return json.loads(Path("scores.json").read_text()), out


def test_the_baseline_is_training_s_commonest_classes_and_not_the_split_s():
    counts = json.dumps({"g": 9, "f": 8, "e": 7, "d": 6, "c": 5, "b": 5, "gone": 99})
    order = commonest_classes({"classes": json.dumps(list("abcdefg")), "class_counts": counts})
    assert order == [6, 5, 4, 3, 1, 2, 0]
    found = scored([0, 0, 0, 0, 1, 2, 5, 6], [0] * 8, order).baseline()
    assert (found["baseline/top1"], found["baseline/top5"]) == (1 / 8, 3 / 8)
    assert found["baseline/macro_f1"] == pytest.approx(2 / 9 / 5)


def test_the_error_is_mcnemar_s_and_copies_add_no_evidence():
    labels, predicted = [1] * 12 + [0] * 8, [1] * 12 + [0] * 7 + [1]
    (apart,) = scored(labels, predicted, [0]).comparisons()
    assert (apart.score - apart.baseline) / apart.standard_error == pytest.approx(11 / 13**0.5)
    assert verdict([apart]) == {"verdict": "ok"}
    copies = scored(labels, predicted, [0], [n // 4 for n in range(20)])
    assert verdict(copies.comparisons())["verdict"] == "failed"


def test_a_lone_checkpoint_gives_its_baseline_and_counts_copies():
    harness.write_pictures("d", 3), harness.write_pictures("more", 5, ["star"])
    shutil.copytree("more", "d/star/more")
    harness.write_pictures("new", 1), shutil.copytree("d/star", "new/star/seen")
    fit = ["fit", *harness.TINY_IMAGE, "--data.root=d", "--trainer.max_steps=1", "--run_dir=run"]
    run(*fit).succeeded()
    shutil.rmtree("d")
    found, out = scores("test", "--ckpt_path=run/checkpoints/best.ckpt", "--data.test_file=new")
    assert found["test/baseline/top1"] == pytest.approx(9 / 10)
    assert "7 of 10 pictures are copies of training ones" in out


def test_a_released_run_has_a_baseline_and_reads_its_data_as_it_did():
    stored = harness.CHECKOUT / "tests/formats/1-image/checkpoints/last.ckpt"
    found, _ = scores("test", "--ckpt_path", stored)
    assert found["test/baseline/top5"] == pytest.approx(5 / 6)
    data = checkpoint.read(stored)["leyden"]["config"]["data"]["init_args"]
    assert (data["value_range"], data["use_is_valid"], data["whole_labels"]) == (None, False, True)
    elsewhere = ["--data.root=gone", "--data.test_file", harness.write_pictures("new")]
    assert "test/top1" in scores("test", "--ckpt_path", stored, *elsewhere)[0]


def test_a_model_that_has_learnt_is_ok(recogniser):
    assert harness.summary(recogniser.parents[1])["verdict"] == "ok"


@pytest.mark.slow
def test_copies_under_random_labels_end_at_chance_and_fail():
    for n in range(200):
        pixels = noise(4, 4, 3, seed=n).repeat(8, 0).repeat(8, 1)
        smaller = np.asarray(Image.fromarray(pixels).resize((24, 24)))
        album(f"d/{n % 4}", {f"{n}.png": pixels, f"{n}.jpg": pixels, f"{n}-small.png": smaller})
    auto = ["--config=image/auto.yaml", "--data.root=d", "--model.pretrained=false"]
    run(
        "fit", *auto, "--model.widths=[16,32,32]", "--trainer.max_steps=100", "--run_dir=run"
    ).succeeded()
    summary = harness.summary("run")
    assert summary["verdict"] == "failed"
    assert summary["best"]["scores"]["val/top1"] == pytest.approx(0.25, abs=0.2)
