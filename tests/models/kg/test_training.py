import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import leyden
from leyden.datamodules.kg import TripleData
from leyden.datamodules.samples import people
from leyden.training.trainer import Trainer
from tests import harness
from tests.harness import SMALL_KG, TINY_KG, run

BEST = "run/checkpoints/best.ckpt"


def scores(command, checkpoint, *settings):
    run(command, "--ckpt_path", checkpoint, "--output=scores.json", *settings).succeeded()
    return json.loads(Path("scores.json").read_text())


@pytest.mark.slow
def test_text_reveals_what_the_graph_does_not(completer):
    run("fit", *SMALL_KG, "--model.neighbours.train_mentions=0", "--run_dir=run").succeeded()
    read, unread = (scores("test", x, "--model.per_relation=true") for x in (completer, BEST))
    told = f"test/mrr/relation/{people.TOLD_BY_TEXT}"
    assert read[told] > 2 * unread[told]
    assert read["test/mrr"] > unread["test/mrr"] - 0.02  # and the others lose little


def test_withholding_neighbours_costs_the_score(completer):
    withheld = ["--model.neighbours.evaluation=0", "--model.neighbours.evaluation_mentions=0"]
    whole, alone = (scores("test", completer, *x)["test/mrr"] for x in ([], withheld))
    assert alone < whole - 0.1


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder": "none", "scoring": "distmult", "tanh": True, "init_scale": "null"},
        {"encoder": "both_ends", "negatives.kind": "own", "negatives.count": 3},
        {"encoder": "entities", "scoring": "rotate", "neighbour_tables": True},
        {"encoder": "paths", "attention": "cosine", "dropout.neighbour": 0.1, "residual": False},
        {"attention": "relation", "negatives.kind": "all", "table_optimizer": "adam"},
    ],
    ids=str,
)
def test_every_weight_of_each_model_trains(settings):
    given = harness.flags({f"model.{name}": value for name, value in settings.items()})
    fit = ["fit", *TINY_KG, *given, "--trainer.max_steps=4", "--trainer.gradient_clip_val=1"]
    run(*fit, "--run_dir=run").succeeded()
    run(*fit, "--model.lr=0", "--model.table_lr=0", "--run_dir=still").succeeded()
    trained, still = (harness.load(folder)["state_dict"] for folder in ("run", "still"))
    assert [name for name in trained if torch.equal(trained[name], still[name])] == []
    assert len(leyden.load(BEST).predict(["person-1\tspeaks\t?"])[0]["answers"]) == 10


def test_precomputed_sentences_train_and_are_cited_by_id():
    harness.write_graph("graph.tsv")
    Path("sentences.tsv").write_text("".join(f"s{n}\tn{n}\tn0\n" for n in range(12)))
    np.savez("vectors.npz", ids=[f"s{n}" for n in range(12)], vectors=np.eye(12, 5))
    text = ["--data.sentences_file=sentences.tsv", "--data.sentence_vectors_file=vectors.npz"]
    run("fit", *TINY_KG, "--data.root=graph.tsv", *text, "--run_dir=run").succeeded()
    for name in ("graph.tsv", "sentences.tsv", "vectors.npz"):
        Path(name).unlink()
    (output,) = leyden.load(BEST, top_evidence=99).predict(["n4\tnext\t?"])
    cited = [each["text"] for each in output["evidence"] if each["kind"] == "mention"]
    assert cited == ["n4 -[s4]-> n0"]


def test_unseen_entities_are_kept_or_dropped_and_counted_beside_the_scores():
    harness.write_graph("data/train.tsv")
    Path("data/valid.tsv").write_text("n0\tnext\tn5\n")
    Path("data/test.tsv").write_text("n0\tnext\tn7\nn1\tnext\tnew\n")
    run("fit", *TINY_KG, "--data.root=data", "--run_dir=run").succeeded()
    kept, dropped = (scores("test", BEST, f"--data.unseen={x}") for x in ("keep", "drop"))
    # The new entity is last of 13, less the one known answer.
    assert 2 * kept["test/mean_rank/tail"] == dropped["test/mean_rank/tail"] + 12
    assert (
        "1 of 2 triples have a name unseen in training; kept"
        in run("test", "--ckpt_path", BEST).out
    )
    shutil.move("data/train.tsv", "elsewhere.tsv")
    assert scores("test", BEST) == kept


def test_sampled_validation_has_its_own_names_and_never_reaches_the_test(completer):
    sampled = scores("validate", completer, "--model.val_candidates=50")
    assert all(name.startswith(("val/sampled_", "val/baseline/sampled_")) for name in sampled)
    assert sampled["val/sampled_mrr"] > scores("validate", completer)["val/mrr"]
    assert scores("test", completer, "--model.val_candidates=50") == scores("test", completer)


def test_fine_tuning_adds_its_facts_to_the_graph(completer):
    Path("data").mkdir()
    Path("data/train.tsv").write_text("city-1\tsupports\tteam-2\nnobody\tsupports\tteam-2\n")
    Path("data/valid.tsv").write_text("city-2\tsupports\tteam-2\n")
    tune = ["fit", "--init_from", completer, "--data.root=data", "--trainer.max_steps=20"]
    assert "1 entities and 0 relations" in run(*tune, "--run_dir=run").succeeded().err
    before, after = (leyden.load(x) for x in (completer, BEST))
    assert len(after.graph.triples) == len(before.graph.triples) + 2
    first = after.predict(["city-1\tsupports\t?"])[0]["answers"][0]
    assert (first["entity"], first["known"]) == ("team-2", True)


@pytest.mark.parametrize(
    "setting", ["scoring=rotate", "attention=sigmoid_bilinear", "tanh=true", "text.activation=relu"]
)
def test_weights_are_not_read_under_another_meaning(completer, setting):
    option = f"--model.{setting.partition('=')[0]}"
    run("test", "--ckpt_path", completer, f"--model.{setting}").refused(option)
    run("fit", "--init_from", completer, f"--model.{setting}").refused(option)


@pytest.mark.parametrize("relation", ["null", "[a, b]", "x: y"])
def test_names_that_look_like_yaml_stay_names(relation):
    Path("graph.tsv").write_text("".join(f"- {n % 7}\t{relation}\t- {n % 5}\n" for n in range(30)))
    run("fit", *TINY_KG, "--data.root=graph.tsv", "--run_dir=run").succeeded()
    query = f"- 1\t{relation}\t?"
    assert len(leyden.load(BEST).predict([query])[0]["answers"]) == 7
    assert '"entity": "- 3"' in run("predict", "--ckpt_path", BEST, stdin=query).succeeded().out


def test_an_edited_file_never_scores_what_the_checkpoint_trained_on():
    lines = harness.write_graph("graph.tsv", 200).read_text().splitlines(keepends=True)
    run("fit", *TINY_KG, "--data.root=graph.tsv", "--run_dir=run").succeeded()
    before, vocabs = scores("test", BEST), leyden.load(BEST).hparams["vocabs"]
    Path("graph.tsv").write_text("".join(lines[::-1]))
    assert scores("test", BEST) == pytest.approx(before)
    Path("graph.tsv").write_text("".join([*lines[40:], *(f"n{n}\tnext\tn0\n" for n in range(99))]))
    for seed in (0, 1):
        data = TripleData(root="graph.tsv", split_seed=seed, val_fraction=0.3, test_fraction=0.3)
        data.vocabs = vocabs
        held = data.held_out_facts().tolist()
        assert held
        assert not set(map(tuple, held)) & set(map(tuple, vocabs["triples"].tolist()))
    Path("graph.tsv").rename("moved.tsv")
    assert scores("test", BEST, "--data.test_file=moved.tsv")["test/mrr"] > 0


def test_facts_held_out_of_the_users_file_are_known():
    rows = [line.split("\t") for line in harness.write_graph("graph.tsv").read_text().splitlines()]
    run("fit", *TINY_KG, "--data.root=graph.tsv", "--run_dir=run").succeeded()
    model = leyden.load(BEST, top_k=12)
    assert len(model.graph.triples) < len(rows)
    for head, relation, tail in rows:
        (output,) = model.predict((head, relation, "?"))
        assert [each["entity"] for each in output["answers"] if each["known"]] == [tail]


def test_new_mentions_beside_a_checkpoint_are_said_to_go_unused(completer):
    Path("new.tsv").write_text("person-1\twas a student at\tuniversity-1\n")
    validate = ["validate", "--ckpt_path", completer]
    assert "goes unused" not in run(*validate).succeeded().err
    assert "new.tsv goes unused" in run(*validate, "--data.mentions_file=new.tsv").succeeded().err


def test_from_python_the_data_takes_the_models_numbers(completer):
    for name in ("train", "valid", "test"):
        lines = (people.folder() / f"{name}.tsv").read_text().splitlines(keepends=True)
        Path(f"{name}.tsv").write_text("".join(lines[::-1]))
    trainer = Trainer(logger=False, enable_progress_bar=False)
    (found,) = trainer.test(leyden.load(completer), TripleData(root="."), verbose=False)
    commands = scores("test", completer).items()  # which adds the intervals
    assert found == pytest.approx({x: y for x, y in commands if not x.endswith(("/low", "/high"))})
