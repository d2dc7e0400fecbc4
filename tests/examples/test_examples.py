"""What is each example's own. `test_installed.py` puts both through the contract."""

import shutil
from importlib import import_module
from pathlib import Path

import pytest
import torch

import leyden
from tests import harness
from tests.harness import run

EXAMPLES = harness.CHECKOUT / "examples"


@pytest.fixture(autouse=True)
def beside_the_examples(in_empty_folder, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    for recipe in EXAMPLES.glob("*.yaml"):
        shutil.copy(recipe, ".")


@pytest.mark.parametrize("norm", [1, 2])
def test_each_of_transes_ways_of_scoring_gives_the_distance(norm):
    scoring = import_module("transe").TransE(norm)
    source, relation, target = torch.randn(3, 30, 8, generator=torch.Generator().manual_seed(0))
    expected = -(((source + relation - target).abs() ** norm).sum(1) ** (1 / norm))
    query = scoring.query(source, relation)
    torch.testing.assert_close(scoring.against_own(query, target), expected)
    torch.testing.assert_close(scoring.against_all(query, target).diag(), expected)
    torch.testing.assert_close(scoring.relations_between(source, target, relation).diag(), expected)


def test_a_loaded_transe_checkpoint_answers_by_distance():
    own = ["--data.root", harness.write_graph("facts.tsv"), "--model.norm=2"]
    run("fit", "--config=transe.yaml", *own, "--trainer.max_steps=2", "--run_dir=run").succeeded()
    model = leyden.load("run/checkpoints/last.ckpt", allow_import=["transe"])
    [output] = model.predict(["n0\tnext\t?"])
    vocabs, network = model.hparams["vocabs"], model.network
    vectors = dict(zip(vocabs["entities"].split("\n"), network.entities.weight, strict=False))
    moved = vectors["n0"] + network.relations.weight[2 * model.names.relations.index("next")]
    for answer in output["answers"]:
        distance = (moved - vectors[answer["entity"]]).norm().item()
        assert answer["score"] == pytest.approx(-distance, abs=1e-3)


def test_transe_refuses_a_graph_whose_reverse_relations_it_would_get_wrong():
    run("check", "--config=transe.yaml", "--model.graph=reverse").refused("--model.graph inverse")


def write_texts(val="fruit\ta pear\n"):
    Path("texts").mkdir()
    Path("texts/train.tsv").write_text("fruit\tan apple\nfruit\ta pear\nbig tool\ta Saw\n")
    Path("texts/val.tsv").write_text(val)
    return ["fit", "--config=sentiment.yaml", "--data.root=texts", "--run_dir=run"]


def test_sentiment_learns_the_users_own_labels():
    run(*write_texts(), "--trainer.max_steps=50").succeeded()
    model = leyden.load("run/checkpoints/best.ckpt", allow_import=["sentiment"])
    labels = [output["label"] for output in model.predict(["A saw", "an apple", "", "new " * 99])]
    assert (labels[:2], len(labels)) == (["big tool", "fruit"], 4)


@pytest.mark.parametrize(
    ("val", "message"), [("fruit\n", "val.tsv, line 1"), ("", "is empty"), ("nut\tone\n", "nut")]
)
def test_sentiment_refuses_a_bad_file(val, message):
    run(*write_texts(val)).refused(message)
