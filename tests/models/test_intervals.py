"""Every task's test items: they give its scores, hold its predictions, and pair two runs."""

import json
import shutil
from pathlib import Path

import pytest

import leyden
from tests import harness
from tests.harness import run
from tests.models.parser.parsers import TINY_PARSER

HEADLINES = {
    "best": ["bleu", "bleu_lc", "chrf", "chrf++"],
    "completer": ["mrr", "mean_rank", "hits@1", "hits@3", "hits@10"],
    "recogniser": ["top1", "top5", "balanced_accuracy", "macro_f1"],
    "parser": [
        *("upos", "xpos", "ufeats", "lemmas", "uas", "las"),
        *(f"raw/{x}" for x in ("words", "sentences", "upos", "lemmas", "uas", "las")),
    ],
}


def record(folder="run"):
    lines = Path(folder, "test_record/predictions.jsonl").read_text("utf-8").splitlines()
    stored = json.loads(Path(folder, "test_record/scores.json").read_text("utf-8"))
    return stored, [json.loads(line) for line in lines]


@pytest.mark.parametrize("task", HEADLINES)
def test_every_headline_score_has_an_interval_and_predictions_are_the_models(task, request):
    checkpoint = request.getfixturevalue(task)
    shutil.copytree(checkpoint.parents[1], "run")
    assert "95% interval" in run("test", "--run_dir=run").succeeded().out
    stored, items = record()
    scores, model = stored["scores"], leyden.load(checkpoint)
    for name in (f"test/{x}" for x in HEADLINES[task]):
        assert scores[f"{name}/low"] - 1e-5 <= scores[name] <= scores[f"{name}/high"] + 1e-5
    run("report", "run", "run", "--output=c.json").succeeded()
    compared = json.loads(Path("c.json").read_text())
    assert {name: x["p"] for name, x in compared.items()} == {
        f"test/{x}": 1 for x in HEADLINES[task]
    }
    for item in items[::40]:
        given, predicted = item["input"], item["prediction"]
        if task == "best":
            assert model.predict(given.split("\n")[0], "en", "fr") == predicted.split("\n")[:1]
        elif task == "recogniser":
            assert model.predict(Path(given))[0]["top"][0]["label"] == predicted
        elif task == "parser":
            words = [x.split("\t") for x in model.predict([given.split()])[0].splitlines()]
            tree = ("/".join(x[at] for at in (1, 3, 6, 7)) for x in words if x[0].isdigit())
            assert " ".join(tree) == predicted
    if task == "completer":
        assert any("(rank 1)" in item["prediction"] for item in items)
        for item in items:
            head, _, tail = item["input"].split("\t")
            for line, answer in zip(item["prediction"].split("\n"), (tail, head), strict=True):
                assert (f" {answer} (" in line) == line.endswith("(rank 1)")


def test_graphs_pair_by_name_whatever_training_saw_and_false_facts_are_items_too():
    facts = harness.write_graph("facts.tsv", 30).read_text().splitlines(keepends=True)
    tested = [*facts[::9], "stranger\tnext\tn1\n"]
    for name, lines in (("a", facts), ("b", [x for x in facts[::-1] if "n3\t" not in x])):
        Path(name).mkdir()
        Path(name, "train.txt").write_text("".join(x for x in lines if x not in tested))
        Path(name, "test.txt").write_text("".join(tested if name == "a" else tested[::-1]))
        Path(name, "test_negatives.txt").write_text("n1\tnext\tn9\nn2\tfaces\tn4\n")
        run("fit", *harness.TINY_KG, f"--data.root={name}", f"--run_dir=runs/{name}").succeeded()
    run("test", "--run_dir=runs").succeeded()
    run("report", "runs/a", "runs/b", "--output=c.json").succeeded()
    assert {"test/mrr", "test/accuracy", "test/auc"} <= json.loads(
        Path("c.json").read_text()
    ).keys()
    assert {x["input"] + "\n" for x in record("runs/a")[1] if x["unit"] == "triples"} == {*tested}


def test_pictures_pair_by_their_contents():
    for split in ("train", "test"):
        harness.write_pictures(f"data/{split}", 8)
    run("fit", *harness.TINY_IMAGE, "--data.root=data", "--run_dir=a").succeeded()
    shutil.copytree("a", "b")
    shutil.copytree("data", "moved")
    run("test", "--run_dir=a").succeeded()
    run("test", "--run_dir=b", "--data.root=moved").succeeded()
    run("report", "a", "b", "--output=c.json").succeeded()
    shutil.copy("data/train/star/0.png", "moved/test/star/0.png")
    run("test", "--run_dir=b", "--data.root=moved").succeeded()
    run("report", "a", "b", "--output=c.json").refused("different data")


@pytest.mark.slow
@pytest.mark.parametrize(
    "recipe",
    [harness.TINY_UNSUPERVISED, harness.TINY_PATHS, harness.TINY_IMAGE, TINY_PARSER],
    ids=["nmt", "kg", "image", "parser"],
)
def test_the_three_commands_work_and_two_ranks_record_what_one_does(recipe):
    brief = ["--trainer.max_steps=4", "--seeds=1,2", "--run_dir=mine"]
    run("fit", *recipe, *brief).succeeded()
    assert "no interval" not in run("test", "--run_dir=mine").succeeded().err
    run("report", "mine", "--output=table.tex").succeeded()
    assert r"$\pm$" in Path("table.tex").read_text()
    run("report", "mine/seed-1", "mine/seed-2").succeeded()
    assert "Holm" in Path("report.html").read_text("utf-8")
    alone = record("mine/seed-1")
    harness.side_by_side(2, "test", "--run_dir=mine/seed-1").succeeded()
    stored, items = record("mine/seed-1")
    assert (stored["scores"], items) == (alone[0]["scores"], alone[1])
