"""The probe's regression, its calibration and its review, against independent references."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from leyden.models.image import calibration, logistic, review
from leyden.models.image.calibration import Calibration


def blobs(counts, width, apart=0.5):
    torch.manual_seed(width)
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    features = torch.randn(len(labels), width) + apart * torch.randn(len(counts), width)[labels]
    return features * torch.rand(width).add(0.1) + 3, labels


@pytest.mark.parametrize(
    ("width", "kind"), [(8, "plain"), (90, "plain"), (8, "balanced"), (8, "several")]
)
def test_each_regression_is_scikit_learns(monkeypatch, width, kind):
    monkeypatch.setattr(logistic, "_VALUES_AT_ONCE", 300)
    features, labels = blobs([36, 16, 8], width)
    targets = torch.stack([labels == 0, labels > 1, labels != 1], 1).float()
    targets, folds = targets if kind == "several" else labels, torch.arange(60) % 2
    path = logistic.PenaltyPath(features, targets, 3, folds, kind == "balanced")
    *_, (_, (weight, bias, out_of_fold)) = path.along(0.5)
    scaled = ((features - features.mean(0)) / features.std(0, correction=0) / width**0.5).numpy()

    def theirs(rows):
        weights = "balanced" if kind == "balanced" else None
        model = LogisticRegression(C=2, class_weight=weights, tol=1e-8)
        if kind != "several":
            return model.fit(scaled[rows], labels[rows]).predict_proba(scaled)
        return np.stack(
            [model.fit(scaled[rows], x[rows]).predict_proba(scaled)[:, 1] for x in targets.T], 1
        )

    whole, parts = (
        Calibration().probabilities(x, kind == "several").numpy()
        for x in (features @ weight.T + bias, out_of_fold)
    )
    assert whole == pytest.approx(theirs(slice(None)), abs=5e-3)
    assert parts[::2] == pytest.approx(theirs(slice(1, None, 2))[::2], abs=5e-3)


def test_cross_validation_weakens_the_penalty_where_the_signal_is_faint_beside_the_variance():
    torch.manual_seed(0)
    labels, common = torch.arange(200) % 2, torch.randn(200, 1)
    hidden = torch.cat([common + 0.1 * labels[:, None], common], 1) + 0.02 * torch.randn(200, 2)
    folds = logistic.folds_of(labels, range(200))
    clear, noise = (logistic.fit(x, labels, 2, folds) for x in (hidden, torch.randn(200, 50)))
    assert clear.penalty < 0.1 < noise.penalty
    assert (clear.out_of_fold.argmax(1) == labels).float().mean() > 0.9
    assert noise.out_of_fold.softmax(1).max() < 0.75
    assert logistic.fit(hidden, labels, 2, folds, penalty=7).penalty == 7


@pytest.mark.parametrize("telling", [0, 1])
def test_the_features_that_tell_the_classes_apart_are_the_ones_used(telling):
    labels = torch.arange(40) % 2
    features = torch.randn(40, 2, 30, generator=torch.Generator().manual_seed(0))
    features[:, telling] += labels[:, None]
    fitted = partial(logistic.fit, labels=labels, classes=2, folds=torch.arange(40) // 10)
    head = logistic.on_best_set(features.flatten(1), [slice(30), slice(30, None)], fitted)
    assert head.weight.view(2, 2, 30).any(2)[0].tolist() == [telling == 0, telling == 1]


def test_a_rare_class_is_recognised_only_with_balance():
    features, labels = blobs([500, 500], 30, apart=0.3)
    train = torch.cat([torch.arange(300), torch.arange(500, 510)])
    folds, recalls = logistic.folds_of(labels[train], range(310)), []
    for balance in (False, True):
        head = logistic.fit(features[train], labels[train], 2, folds, balance=balance)
        recalls.append((features[510:] @ head.weight.T + head.bias).argmax(1).float().mean())
    assert recalls[0] < 0.5 and recalls[1] > 0.65


def test_one_picture_a_class_still_gives_a_head_and_no_suspects():
    features, labels = blobs([1, 1, 1], 5)
    features[:, 0] = 1
    head = logistic.fit(features, labels, 3, logistic.folds_of(labels, range(3)), balance=True)
    assert (features @ head.weight.T + head.bias).argmax(1).tolist() == [0, 1, 2]
    assert review.suspects(head.out_of_fold, labels, head.judged) == []


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1, max_size=40))
def test_folds_keep_copies_together(rows):
    labels, groups = zip(*rows, strict=True)
    folds = logistic.folds_of(torch.tensor(labels), groups).tolist()
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(max(folds) + 1))


def test_the_temperature_is_the_likeliest_one_but_few_pictures_hardly_move_it():
    torch.manual_seed(0)
    logits = 2 * torch.randn(3000, 4)
    labels = logits.softmax(1).multinomial(1)[:, 0]
    best = minimize_scalar(
        lambda x: reference.log_loss(labels, (3 * logits.double() / x).softmax(1)), bounds=(1, 9)
    )
    assert calibration.temperature(3 * logits, labels) == pytest.approx(best.x, rel=0.01)
    assert 0.6 < calibration.temperature(4 * torch.eye(4), torch.arange(4)) < 1


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=12))
def test_no_threshold_has_a_higher_f1_than_the_chosen_one(rows):
    shares, marks = (torch.tensor(x)[:, None] for x in zip(*rows, strict=True))
    shares = shares.double() / 10

    def f1(given):
        return float(2 * (given & marks).sum() / (given.sum() + marks.sum()).clamp(min=1))

    chosen = Calibration(2.0, calibration.best_thresholds(shares, marks))
    assert f1(chosen.given(shares)) == max(f1(shares >= x / 10) for x in range(11))
    if not marks.any():
        assert chosen.thresholds == [0.5]
    plain = chosen.unscaled()
    assert torch.equal(plain.given((2 * shares.logit()).sigmoid()), chosen.given(shares))


@pytest.mark.parametrize("exactly", [10**6, 0])
def test_duplicates_are_paired_with_their_originals(monkeypatch, exactly):
    monkeypatch.setattr(review, "_SEARCHED_EXACTLY", exactly)
    monkeypatch.setattr(review, "_AT_ONCE", 16)
    torch.manual_seed(0)
    features = torch.randn(50, 200) + 9
    features[[1, 40]] = features[[0, 7]] + torch.tensor([[0.2], [0.05]]) * torch.randn(2, 200)
    assert [pair[:2] for pair in review.duplicates(features)] == [(40, 7), (1, 0)]
