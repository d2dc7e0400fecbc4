"""Scores, and the tables and history that hold them."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torchmetrics import functional as reference

import leyden
from leyden.datamodules.image import ImageData
from leyden.datamodules.samples import shapes
from leyden.errors import LeydenError
from leyden.models.image import metrics
from leyden.models.image.evaluation import Evaluation
from leyden.tasks.image.batches import EvaluationBatch
from leyden.training.trainer import Trainer
from tests import harness
from tests.harness import FAULTS, TINY_IMAGE, run
from tests.models.image.classifiers import blank


def scored(scores, labels, size):
    evaluation = Evaluation([str(each) for each in range(scores.shape[1])])
    for number, (own, true) in enumerate(zip(scores.split(size), labels.split(size), strict=True)):
        evaluation.add(EvaluationBatch(blank(len(true)), true, [""] * len(true), number), own)
    return evaluation.finish()


@given(st.integers(2, 9), st.integers(1, 40), st.integers(1, 9))
def test_scores_equal_torchmetrics_whatever_the_batches(classes, count, size):
    torch.manual_seed(count)
    scores, labels = torch.randn(count, classes), torch.randint(classes, (count,))
    ours, task = scored(scores, labels, size), {"task": "multiclass", "num_classes": classes}
    expected = {
        "loss": F.cross_entropy(scores, labels).item(),
        "top1": reference.accuracy(scores, labels, **task).item(),
        "top5": reference.accuracy(scores, labels, top_k=min(5, classes), **task).item(),
    }
    assert ours.means() == pytest.approx(expected, abs=1e-6)
    assert ours.means() == scored(scores, labels, count).means()
    assert torch.equal(ours.confusion(), reference.confusion_matrix(scores, labels, **task))
    kinds = {"precision": reference.precision, "recall": reference.recall, "f1": reference.f1_score}
    by_class = {
        f"{name}/class/{each}": kind(scores, labels, average="none", **task)[each].item()
        for name, kind in kinds.items()
        for each in labels.tolist()
    }
    assert ours.by_class() == pytest.approx(by_class, abs=1e-6)


def test_a_constant_scorer_gets_chance():
    found = metrics.means(metrics.sums(torch.zeros(10, 10), torch.arange(10)).tolist())
    assert (found["top1"], found["top5"]) == (0.1, 0.5)


def test_scores_that_are_not_finite_are_refused():
    with pytest.raises(LeydenError, match="not finite"):
        scored(torch.tensor([[0, torch.nan]]), torch.tensor([1]), 1)


@pytest.mark.parametrize("mirror", [False, True])
def test_test_scores_what_predict_says(recogniser, mirror):
    options = [
        "--model.analysis_dir=out",
        "--model.per_class=true",
        f"--model.flip_average={mirror}",
    ]
    run("test", "--ckpt_path", recogniser, *options, "--output=s.json").succeeded()
    outputs = leyden.load(recogniser, flip_average=mirror, top_k=6).predict(
        shapes.folder() / "test"
    )
    pairs = [(Path(each["path"]).parent.name, each["label"]) for each in outputs]
    own = [
        top["probability"]
        for each, (label, _) in zip(outputs, pairs, strict=True)
        for top in each["top"]
        if top["label"] == label
    ]
    scores = json.loads(Path("s.json").read_text())
    assert scores["test/top1"] == pytest.approx(sum(a == b for a, b in pairs) / 300)
    assert scores["test/loss"] == pytest.approx(-torch.tensor(own).log().mean().item(), rel=1e-3)
    assert scores["test/recall/class/star"] == pytest.approx(pairs.count(("star", "star")) / 50)
    header, *rows = csv.reader(Path("out/confusion.csv").read_text().splitlines())
    assert rows == [[a, *(str(pairs.count((a, b))) for b in header[1:])] for a in shapes.CLASSES]


def test_labels_stay_text_in_tables_and_no_other_file_is_replaced():
    harness.write_pictures("data", classes=("=1+1", "<b>x"))
    fit = ["fit", *TINY_IMAGE, "--data.root=data", "--trainer.max_steps=2", "--run_dir=run"]
    run(*fit).succeeded()
    for name in ("confusion", "classes"):
        rows = csv.reader(Path(f"run/{name}.csv").read_text().splitlines())
        assert [row[0] for row in rows][1:] == ["<b>x", "'=1+1"]
    Path("classes.csv").write_text("mine")
    run("validate", "--ckpt_path=run/checkpoints/best.ckpt", "--model.analysis_dir=.").refused(
        "classes.csv"
    )
    assert Path("classes.csv").read_text() == "mine"


def untimed(value):
    if isinstance(value, dict):
        return {name: untimed(x) for name, x in value.items() if "seconds" not in name}
    return [untimed(each) for each in value] if isinstance(value, list) else value


def test_the_history_holds_means_and_survives_a_crash():
    fit = ["fit", *TINY_IMAGE, *FAULTS, "--trainer.max_steps=17", "--trainer.log_every_n_steps=1"]
    fit += ["--trainer.limit_val_batches=1.0"]
    run(*fit, "--run_dir=run").succeeded()
    history, rows = json.loads(Path("run/history.json").read_text()), harness.metrics("run")
    epochs = history["epochs"]  # 42 pictures make 5 batches of 8
    assert [(x["step"], x["pictures"]) for x in epochs] == [(5, 40), (10, 40), (15, 40), (17, 16)]
    for name in ("loss", "top1", "top5", "batch_seconds"):
        assert epochs[1][name] == pytest.approx(
            sum(x[f"train/{name}"] for x in rows[5:10]) / 5, rel=1e-5
        )
    later = (epochs[1]["seconds"] + epochs[2]["seconds"]) / 2
    assert history["mean_epoch_seconds"] == pytest.approx(later)
    assert rows[14]["train/epoch_seconds"] == pytest.approx(epochs[2]["seconds"])
    assert [each["step"] for each in history["validations"]] == [4, 8, 12, 16, 17]
    last = history["validations"][-1]
    assert [each["pictures"] for each in last["batches"]] == [70, 70, 70, 70, 20]
    weighted = sum(each["pictures"] * each["top1"] for each in last["batches"]) / 300
    assert weighted == pytest.approx(last["top1"]) == pytest.approx(rows[-1]["val/top1"])
    assert run(*fit, "--run_dir=broken", env={"FAULT": "crash:14:0"}).status == 1
    run(*fit, "--run_dir=broken").succeeded()
    assert untimed(json.loads(Path("broken/history.json").read_text())) == untimed(history)


def test_the_history_counts_accumulated_batches_at_their_update():
    fit = ["--trainer.accumulate_grad_batches=3", "--trainer.log_every_n_steps=3"]
    run("fit", *TINY_IMAGE, *fit, "--run_dir=run").succeeded()
    epochs = json.loads(Path("run/history.json").read_text())["epochs"]
    assert [(x["step"], x["pictures"]) for x in epochs] == [(5, 24), (10, 48), (12, 24)]
    rows = [row for row in harness.metrics("run") if "train/loss" in row]  # steps 3, 6, 9 and 12
    for name in ("loss", "top1", "top5"):
        expected = sum(row[f"train/{name}"] for row in rows[1:3]) / 2
        assert epochs[1][name] == pytest.approx(expected, rel=1e-5)


def test_a_released_runs_history_is_continued():
    shutil.copytree(harness.CHECKOUT / "tests/formats/1-image", "run")
    before = json.loads(Path("run/history.json").read_text())
    run("fit", "--run_dir=run").succeeded()
    after = json.loads(Path("run/history.json").read_text())
    assert after["epochs"][0] == before["epochs"][0]
    assert after["validations"][0] == before["validations"][0]
    assert list(after["validations"][-1]) == list(before["validations"][0])
    half, whole = before["epochs"][1], after["epochs"][1]
    assert (list(whole), whole["pictures"]) == (list(half), 40)
    rest = next(row for row in harness.metrics("run") if row["step"] == 10)  # steps 9 and 10
    for name in ("loss", "top1", "top5"):
        assert 40 * whole[name] == pytest.approx(24 * half[name] + 16 * rest[f"train/{name}"])


def test_the_gluon_recipe_drops_its_rate_an_epoch_after_each_milestone():
    harness.write_pictures("data", 2)
    small = ["--data.root=data", "--data.size=8", "--model.network=cifar_resnet8"]
    quick = [
        "--trainer.log_every_n_steps=1",
        "--trainer.limit_val_batches=0",
        "--trainer.max_epochs=62",
    ]
    run("fit", "--config=image/cifar10-gluon.yaml", *small, *quick, "--run_dir=run").succeeded()
    rates = [row["lr/0"] for row in harness.metrics("run")]  # an epoch is one batch
    assert rates == pytest.approx([1e-3] * 31 + [1e-4] * 30 + [1e-5])


def test_a_history_of_the_users_own_is_kept():
    Path("run").mkdir()
    Path("run/history.json").write_text("[]")
    run("fit", *TINY_IMAGE, "--run_dir=run").refused("history.json")
    assert Path("run/history.json").read_text() == "[]"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["--data.size=5", "--data.batch_size=1"], "--data.batch_size"),
        (["--model.analysis_dir=tables"], "validate and test"),
        (["--model.optimizer=adam_inverse_sqrt"], "--model.filter_lr"),
        (["--model.widths=8,8"], "like [1,2]"),
    ],
    ids=str,
)
def test_a_fit_that_cannot_do_as_it_is_told_says_so(settings, words):
    run("fit", *TINY_IMAGE, *settings).refused(words)


def test_from_python_the_data_takes_the_models_classes(recogniser):
    folder = harness.write_pictures("two", 10, ("ring", "triangle"))
    model, trainer = leyden.load(recogniser), Trainer(logger=False, enable_progress_bar=False)
    right = sum(each["label"] in each["path"] for each in model.predict(folder))
    (found,) = trainer.test(model, ImageData(root=folder, test_file=folder), verbose=False)
    assert found["test/top1"] == pytest.approx(right / 20)
    assert right > 10
    with pytest.raises(leyden.UserError, match="size, 32"):
        trainer.test(model, ImageData(root=folder, test_file=folder, size=16))
