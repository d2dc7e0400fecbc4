"""Scores and losses in which rare classes count, and classes that are added later."""

import json
import warnings

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.utils.class_weight import compute_sample_weight

import leyden
from leyden.models.image import likelihood
from leyden.models.image.evaluation import Evaluation
from leyden.tasks.image.batches import Batch, EvaluationBatch
from leyden.training.verdict import verdict
from tests import harness
from tests.datamodules.image.albums import album, noise
from tests.models.image.classifiers import blank, classifier, pixels


def scored(labels, predicted, groups=None):
    evaluation, names = Evaluation(list("abcde"), [0, 1, 2, 3, 4], balance=True), [""] * len(labels)
    groups = groups or [*range(len(labels))]
    batch = EvaluationBatch(blank(len(labels)), torch.tensor(labels), names, 0, None, groups)
    evaluation.add(batch, F.one_hot(torch.tensor(predicted), 5).float())
    return evaluation.finish()


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12))
def test_balanced_accuracy_and_macro_f1_are_scikit_learns(pairs):
    true, predicted = zip(*pairs, strict=True)
    ours = scored(true, predicted).scores()
    for start, said in (("", predicted), ("baseline/", [0] * len(true))):
        with warnings.catch_warnings(action="ignore"):  # of classes that have no picture
            accuracy = reference.balanced_accuracy_score(true, said)
        assert ours[f"{start}balanced_accuracy"] == pytest.approx(accuracy)
    assert ours["macro_f1"] == pytest.approx(reference.f1_score(true, predicted, average="macro"))


def test_a_balanced_model_is_judged_on_its_balanced_accuracy():
    labels = [0] * 90 + [1] * 10
    useful = scored(labels, [0] * 75 + [1] * 25)
    assert useful.scores()["top1"] < useful.scores()["baseline/top1"]
    assert verdict(useful.comparisons()) == {"verdict": "ok"}
    assert verdict(scored(labels, [0, 1] * 50).comparisons())["verdict"] == "failed"
    copies = scored(labels, [0] * 75 + [1] * 25, [*range(90), *[90] * 10])
    assert verdict(copies.comparisons())["verdict"] == "failed"


def test_the_loss_weighs_pictures_as_scikit_learn_does():
    model, labels = classifier(balance=True, label_smoothing=0.1), torch.tensor([0, 0, 0, 1, 2, 2])
    model.hparams["vocabs"]["class_counts"] = json.dumps({"a": 3, "b": 1, "c": 2})
    model.weigh_classes()
    logits, weights = torch.randn(6, 3), torch.tensor(compute_sample_weight("balanced", labels))
    expected = (
        weights @ F.cross_entropy(logits, labels, reduction="none", label_smoothing=0.1).double()
    )
    for soft in (None, F.one_hot(labels).float()):
        assert model.cross_entropy_loss(Batch(None, labels, soft), logits) == pytest.approx(
            expected
        )
    assert likelihood.picture_weights(labels, True).tolist() == pytest.approx(weights.tolist())


def test_a_grown_head_answers_as_it_did():
    old, new = classifier("abc").eval(), classifier("abcde").eval()
    new.load_state_dict(new.grown_weights(old.state_dict(), old.hparams["vocabs"]))
    before, after = old(pixels()), new(pixels())
    torch.testing.assert_close(after[:, :3], before)
    assert torch.equal(after.argmax(1), before.argmax(1))


@pytest.mark.slow
def test_init_from_learns_a_new_class_in_steps(recogniser):
    harness.write_pictures("d", 12, leyden.load(recogniser).classes)
    album("d/static", {f"{n}.png": noise(32, 32, 3, seed=n) for n in range(12)})
    tune = ["--init_from", recogniser, "--data.root=d", "--trainer.max_steps=20"]
    tune += ["--model.balance=true", "--trainer.val_check_interval=20"]
    harness.run("fit", *tune, "--run_dir=run").succeeded()
    model = leyden.load("run/checkpoints/best.ckpt")
    assert model.classes[-1] == "static"
    assert sum(x["label"] == "static" for x in model.predict("d/static")) > 9
