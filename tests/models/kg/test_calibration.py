"""Probabilities, and the scores for true and false facts."""

import json
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score

import leyden
from leyden.datamodules.samples import people
from leyden.models.kg import calibration, facts
from tests import harness
from tests.harness import run
from tests.models.kg import graphs
from tests.models.kg.graphs import ENTITIES, FACTS, queries


def test_logistic_regression_is_scikit_learns():
    random = torch.Generator().manual_seed(0)
    features = torch.randn(200, 3, generator=random, dtype=torch.float64) * 5 + 2
    labels = features @ features.new_tensor([0.3, -0.2, 0]) > torch.randn(200, generator=random)
    slopes, intercept = calibration.logistic_regression(features, labels)
    standard = (features - features.mean(0)) / features.std(0, correction=0)
    expected = LogisticRegression(tol=1e-10).fit(standard, labels).decision_function(standard)
    assert (features @ slopes + intercept).tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("right", [[0, 0, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]])
def test_a_few_answers_give_no_certainty_and_never_reverse_the_order(right):
    odds = torch.tensor([-9.0, -1, 1, 9])
    slope, intercept = calibration.fit_answers(odds, torch.tensor(right))
    assert slope >= 0
    assert (slope * odds + intercept).abs().max() < 10


@given(st.lists(st.tuples(st.integers(-2, 2), st.booleans()), max_size=12))
def test_accuracy_and_auc_are_scikit_learns(rows):
    odds, labels = (torch.tensor(x) for x in zip(*rows, (0, True), (1, False), strict=True))
    assert facts.accuracy_and_auc(odds.double(), labels) == pytest.approx(
        {"accuracy": accuracy_score(labels, odds > 0), "auc": roc_auc_score(labels, odds)}
    )


@torch.no_grad()
def test_a_facts_features_set_it_against_the_wrong_answers_from_each_end():
    ranker = graphs.model(method="both", paths={"dim": 4}, max_scores=1).ranker()
    found = facts.features(ranker, torch.tensor([FACTS[4], FACTS[0]]))[1]
    for end, (query, answers) in enumerate([((0, 0, 1), [1, 2]), ((1, 1, 0), [0])]):
        wrong = [x for x in range(ENTITIES) if x not in answers]
        for model, (scores,) in enumerate(ranker.each_models_scores(queries([query]))):
            own = scores[query[2]]
            expected = torch.stack([own, own - scores[wrong].logsumexp(0)])
            torch.testing.assert_close(found[model, end], expected)


def test_validation_chooses_the_best_weight_and_the_checkpoint_keeps_it(reasoner):
    best = harness.summary(reasoner.parents[1])["best"]
    scores, weight = best["scores"], leyden.load(reasoner).ranker().path_weight
    assert scores["val/mrr"] >= max(scores["val/mrr/paths"], scores["val/mrr/embeddings"])
    assert best["protocol"]["paths"].startswith(f"{weight:g} of the score")
    assert "val/accuracy" not in scores  # generated false facts only calibrate


def test_answers_are_right_about_as_often_as_their_probabilities_say(reasoner):
    model = leyden.load(reasoner, exclude_known=True, top_k=3, top_evidence=0)
    true = {tuple(x) for x in people.generate()["test"]}
    chances, right = [], []
    for head, relation, _ in sorted(true)[::4]:
        for answer in model.predict((head, relation, "?"))[0]["answers"]:
            chances.append(answer["probability"])
            right.append((head, relation, answer["entity"]) in true)
    chances, right = torch.tensor(chances), torch.tensor(right).float()
    for half in (chances > chances.median(), chances <= chances.median()):
        assert float(chances[half].mean()) == pytest.approx(float(right[half].mean()), abs=0.1)
    assert chances[right == 1].mean() > 2 * chances[right == 0].mean()


def test_test_scores_true_and_false_facts_as_predict_judges_them(reasoner):
    every = {tuple(x) for split in ("train", "valid", "test") for x in people.generate()[split]}
    true = [x for x in map(tuple, people.generate()["test"]) if x[1] == "lives_in"][:20]
    false = [(h, r, t) for (h, r, _), (_, _, t) in zip(true, true[::-1], strict=True)]
    false = sorted(set(false) - every)
    Path("true.tsv").write_text("".join("\t".join(x) + "\n" for x in true))
    Path("false.tsv").write_text("".join("\t".join(x) + "\n" for x in [*false, true[0]]))
    files = ["--data.test_file=true.tsv", "--data.test_negatives_file=false.tsv", "--output=s.json"]
    assert "1 triples of" in run("test", "--ckpt_path", reasoner, *files).succeeded().err
    scores = json.loads(Path("s.json").read_text())
    judged = leyden.load(reasoner, top_evidence=0).predict(true + false)
    chances, labels = [x["probability"] for x in judged], [1] * len(true) + [0] * len(false)
    assert scores["test/auc"] == pytest.approx(roc_auc_score(labels, chances))
    assert scores["test/accuracy"] == pytest.approx(
        accuracy_score(labels, [x > 0.5 for x in chances])
    )
    assert scores["test/accuracy"] > 0.7
