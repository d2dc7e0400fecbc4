"""What is each example's own. `test_installed.py` puts them through the contract."""

import shutil
from importlib import import_module
from pathlib import Path

import pytest
import torch
from torch.distributions import Categorical

import leyden
from tests import harness
from tests.harness import run
from tests.models.kg import graphs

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
    backward = scoring.query(target, scoring.reverse(relation))
    torch.testing.assert_close(scoring.against_own(backward, source), expected)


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


def test_the_weighted_scorers_matrix_is_trained_saved_and_answered_with():
    own = ["--data.root", harness.write_graph("facts.tsv"), "--trainer.max_steps=2", "--model.lr=1"]
    run("fit", "--config=weighted_scorer.yaml", *own, "--run_dir=run").succeeded()
    mixing = harness.load("run")["state_dict"]["network.scoring.mixing"]
    assert (mixing - torch.eye(len(mixing))).abs().max() > 0.5
    model = leyden.load("run/checkpoints/last.ckpt", allow_import=["weighted_scorer"])
    vectors = dict(zip(model.names.entities, model.network.entities.weight, strict=False))
    relation = model.network.relations.weight[2 * model.names.relations.index("next")]
    for answer in model.predict(["n0\tnext\t?"])[0]["answers"]:
        score = (vectors["n0"] * relation) @ mixing @ vectors[answer["entity"]]
        assert answer["score"] == pytest.approx(score.item(), abs=1e-3)


def test_the_extra_loss_is_the_mean_entropy_of_each_querys_attention():
    model = graphs.model(text="words", kind=import_module("extra_loss").FocusedPredictor)
    batch = graphs.queries(graphs.directed(graphs.FACTS))
    outputs = model.score_batch(batch)
    weights = torch.cat(outputs.attention)
    rows = torch.cat([kind.bags.row for kind in outputs.neighbours])
    each = [Categorical(weights[rows == row]).entropy() for row in range(len(batch.source))]
    torch.testing.assert_close(model.entropy_loss(batch, outputs), torch.stack(each).mean())


@pytest.mark.parametrize("name", ["weighted_scorer.py", "extra_loss.py"])
def test_a_small_change_takes_under_40_lines(name):
    assert len((EXAMPLES / name).read_text().splitlines()) < 40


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


def test_sentiment_goes_from_seeds_to_a_table_in_three_commands():
    for name, steps in (("baseline", 1), ("mine", 40)):
        flags = [f"--trainer.max_steps={steps}", "--seeds=1,2,3", f"--run_dir=runs/{name}"]
        run("fit", "--config=sentiment.yaml", *flags).succeeded()
        assert "95% interval" in run("test", f"--run_dir=runs/{name}").succeeded().out
    run("report", "runs/baseline", "runs/mine", "--output=table.tex").succeeded()
    row = r"trainer.max\_steps=40 & mine & 3 & 1.0000{*} $\pm$ 0.0000"
    assert row in Path("table.tex").read_text()
