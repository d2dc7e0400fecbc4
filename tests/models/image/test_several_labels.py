"""Any number of labels for a picture."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics as reference

import leyden
from leyden.models.image.multi_label import MultiLabelEvaluation
from leyden.tasks.image.batches import EvaluationBatch
from leyden.testing.references import made_once
from leyden.training.verdict import verdict
from tests import harness, several_ranks
from tests.harness import run
from tests.models.image import tinted


def scored(logits, marks, size=7):
    evaluation = MultiLabelEvaluation(list("abc"))
    for number, rows in enumerate(torch.arange(len(marks)).split(size)):
        batch = EvaluationBatch(None, marks[rows].float(), [*map(str, rows)], number)
        evaluation.add(batch, logits[rows])
    return evaluation.finish()


@settings(max_examples=20)
@given(st.integers(1, 30), st.integers(1, 9))
def test_scores_are_scikit_learns_with_ties_and_any_batches(count, size):
    torch.manual_seed(count)
    logits, marks = torch.randn(count, 3).round(), torch.rand(count, 3) < 0.4
    marks[0] = True
    ours = scored(logits, marks, size).scores()
    for start, own in (("", logits), ("baseline/", torch.ones_like(logits))):
        assert ours[f"{start}map"] == pytest.approx(reference.average_precision_score(marks, own))
        for mean in ("macro", "micro"):
            expected = reference.f1_score(marks, own >= 0, average=mean)
            assert ours[f"{start}{mean}_f1"] == pytest.approx(expected)


def test_a_random_ranking_fails_though_it_beats_the_baseline():
    torch.manual_seed(1)
    logits, marks = torch.randn(30, 3), torch.rand(30, 3) < 0.2
    chance = scored(logits, marks)
    assert chance.scores()["map"] > chance.scores()["baseline/map"]
    assert verdict(chance.comparisons())["verdict"] == "failed"
    assert verdict(scored(logits + 3 * marks, marks).comparisons()) == {"verdict": "ok"}


@pytest.fixture(scope="module")
def tagger(isolated, tmp_path_factory):
    """A folder with faintly tinted `data`, and a `run` that gets most of it right."""

    def make(folder):
        for split, count in (("train", 120), ("val", 40), ("test", 40)):
            tinted.table(folder / "data", split, count, strength=40)
        data = [f"--data.root={folder}/data", "--data.eval_batch_size=9"]
        run("fit", *tinted.probing(folder), *data, "--run_dir", folder / "run").succeeded()

    return made_once(tmp_path_factory, "tagger", make)


def expected_scores(tagger):
    model = leyden.load(tagger / "run/checkpoints/best.ckpt")
    outputs, names = model.predict(tagger / "data/test"), model.classes
    true = [[x in own for x in names] for own in tinted.table("again", "test", 40)]
    given = [[x in each["labels"] for x in names] for each in outputs]
    shares = [
        [y["probability"] for y in sorted(x["top"], key=lambda y: y["label"])] for x in outputs
    ]
    assert given == (np.array(shares) >= model.calibration.thresholds).tolist()
    return {
        "test/map": reference.average_precision_score(true, shares),
        "test/macro_f1": reference.f1_score(true, given, average="macro"),
    }


def test_a_run_chooses_thresholds_that_test_and_predict_both_use(tagger):
    checkpoint = tagger / "run/checkpoints/best.ckpt"
    best, model = harness.summary(tagger / "run")["best"], leyden.load(checkpoint)
    assert (best["monitor"], best["verdict"]) == ("val/map", "ok")
    assert set(model.calibration.thresholds) != {0.5}
    run("test", "--ckpt_path", checkpoint, "--output=s.json").succeeded()
    found, expected = json.loads(Path("s.json").read_text()), expected_scores(tagger)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    tinted.tinted("both.png", ["red", "blue"], 0)
    good, bad = model.predict(["both.png", "gone.png"])
    assert {"blue", "red"} <= set(good["labels"]) and bad["labels"] == []
    assert model.prediction_rows(None, good)[0]["labels"] == ";".join(good["labels"])


@pytest.mark.slow
def test_a_new_network_learns_them_in_steps():
    tinted.table("d", "train", 120)
    auto = ["--config=image/auto.yaml", "--data.root=d", "--model.pretrained=false"]
    short = ["--model.widths=[8,8]", "--data.size=16", "--trainer.max_steps=60"]
    run("fit", *auto, *short, "--data.augment.mixup=0.2", "--run_dir=run").succeeded()
    assert harness.summary("run")["best"]["scores"]["val/map"] > 0.9
    run("fit", *auto, "--model.balance=true").refused("--model.balance false")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_onnx_runtime_gives_the_calibrated_probabilities_of_a_probe(tagger):
    import onnxruntime

    checkpoint = tagger / "run/checkpoints/best.ckpt"
    run("export", "--ckpt_path", checkpoint, "--output=out").succeeded()
    about, model = json.loads(Path("out/model.json").read_text()), leyden.load("out/model.ckpt")
    assert about["thresholds"] == leyden.load(checkpoint).calibration.thresholds
    assert "review" not in torch.load("out/model.ckpt")
    pictures = [Image.open(tagger / f"data/test/00{n}.png") for n in range(3)]
    session = onnxruntime.InferenceSession("out/model.onnx", providers=["CPUExecutionProvider"])
    (theirs,) = session.run(None, {"pixels": np.stack(pictures)})
    for row, output in zip(theirs.tolist(), model.predict(pictures), strict=True):
        expected = {top["label"]: top["probability"] for top in output["top"]}
        assert dict(zip(about["classes"], row, strict=True)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_on_three_ranks_the_scores_are_still_scikit_learns(tagger, recogniser):
    harness.write_pictures("uneven", 23), harness.write_pictures("uneven", 4, ["ring", "cross"])
    commands = [
        ["test", "--ckpt_path", tagger / "run/checkpoints/best.ckpt", "--output=several.json"],
        ["test", "--ckpt_path", recogniser, "--data.test_file=uneven", "--output=one.json"],
    ]
    for result in several_ranks.run_all(3, [[*x, "--data.eval_batch_size=7"] for x in commands]):
        result.succeeded()
    outputs = leyden.load(recogniser).predict("uneven")
    true, said = [Path(x["path"]).parent.name for x in outputs], [x["label"] for x in outputs]
    with warnings.catch_warnings(action="ignore"):  # of classes that have no picture
        single = {"test/balanced_accuracy": reference.balanced_accuracy_score(true, said)}
    single["test/macro_f1"] = reference.f1_score(true, said, average="macro")
    for name, expected in (("one", single), ("several", expected_scores(tagger))):
        found = json.loads(Path(f"{name}.json").read_text())
        assert {x: found[x] for x in expected} == pytest.approx(expected, abs=1e-6)
