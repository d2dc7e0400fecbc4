"""Another graph, a model that grows, a final model, and what an export's vectors lack."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import leyden
from leyden.datamodules.kg import TripleData
from leyden.datamodules.samples import people
from leyden.training.trainer import Trainer
from tests import harness
from tests.harness import TINY_KG, TINY_PATHS, run

BEST = "run/checkpoints/best.ckpt"


def write(path, rows, prefix=""):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f"{prefix}{h}\t{r}\t{prefix}{t}\n" for h, r, t in rows))


def test_a_graph_of_new_entities_is_scored_by_paths_as_the_training_graph_is(reasoner):
    splits = people.generate()
    for prefix in ("", "new "):
        write(f"{prefix}graph.tsv", [*splits["train"], ("city-1", "twin of", "city-2")], prefix)
        write(f"{prefix}test.tsv", splits["test"][:40], prefix)
    model, trainer = leyden.load(reasoner), Trainer(logger=False, enable_progress_bar=False)
    same, renamed = (
        trainer.test(
            model, TripleData(graph_file=f"{x}graph.tsv", test_file=f"{x}test.tsv"), verbose=False
        )[0]
        for x in ("", "new ")
    )
    assert renamed["test/mrr"] == pytest.approx(same["test/mrr/paths"], abs=1e-3)
    assert renamed["test/mrr"] > 2 * renamed["test/baseline/mrr"]
    assert model.predict("person-1 speaks ?") == leyden.load(reasoner).predict("person-1 speaks ?")

    given = ["predict", "--ckpt_path", reasoner, "--data.graph_file=new graph.tsv"]
    result = run(*given, stdin="new person-3\tlives_in\t?").succeeded()
    best = json.loads(result.out)["answers"][0]
    assert best["entity"].startswith("new city-")
    assert best["paths"][0]["text"].startswith("new person-3 ")
    assert "1 facts of" in result.err


def test_a_graph_that_cannot_be_used_is_refused(reasoner, completer):
    write("new.tsv", [("ann", "speaks", "greek"), ("bob", "speaks", "greek")])
    write("alien.tsv", [("ann", "knows", "bob"), ("bob", "knows", "cy")])
    run("test", "--ckpt_path", completer, "--data.graph_file=new.tsv").refused("--model.method")
    run("test", "--ckpt_path", reasoner, "--data.graph_file=alien.tsv").refused("'knows'")
    run("fit", *TINY_KG, "--data.graph_file=new.tsv").refused("--data.graph_file", "--init_from")


@pytest.mark.slow
def test_a_grown_model_keeps_its_weights_and_its_score_and_learns_the_new_facts(reasoner):
    new = [(f"new-{n}", "lives_in", "city-1") for n in range(5)]
    write("more/train.tsv", [*new, *((f"new-{n}", "admires", "person-1") for n in range(5))])
    write("more/valid.tsv", people.generate()["valid"])
    tune = ["fit", "--init_from", reasoner, "--data.root=more", "--trainer.max_steps=20"]
    fitted = run(*tune, "--run_dir=run").succeeded()
    assert "5 entities and 1 relations" in fitted.err
    before, after = (leyden.load(x, top_k=1) for x in (reasoner, BEST))
    assert len(after.graph.triples) == len(before.graph.triples) + 10
    outputs = after.predict(["new-2 lives_in ?", "new-2 admires ?"])
    assert [x["answers"][0]["entity"] for x in outputs] == ["city-1", "person-1"]
    old, now = (harness.summary(x)["best"]["scores"] for x in (reasoner.parents[1], "run"))
    assert now["val/mrr/embeddings"] > old["val/mrr/embeddings"] - 0.03
    assert now["val/mrr"] > old["val/mrr"] - 0.03

    saved = before.state_dict()
    grown = after.grown_weights(saved, before.hparams["vocabs"])
    after.load_state_dict(grown)
    entities = saved.pop("network.entities.weight")
    assert torch.equal(grown["network.entities.weight"][: len(entities) - 1], entities[:-1])
    assert torch.equal(grown["network.entities.weight"][-1], entities[-1])
    assert all(torch.equal(grown[name][: len(x)], x) for name, x in saved.items())


@pytest.mark.slow
def test_an_embedding_model_can_be_given_paths(completer):
    tune = ["fit", "--init_from", completer, "--model.method=both", "--model.paths.layers=1"]
    still = ["--model.lr=0", "--model.table_lr=0", "--trainer.max_steps=1"]
    run(*tune, *still, "--run_dir=run").succeeded()
    old, now = (harness.summary(x)["best"]["scores"] for x in (completer.parents[1], "run"))
    assert now["val/mrr/embeddings"] == old["val/mrr"]


def test_a_final_model_trains_on_every_fact_and_says_that_it_is_not_calibrated():
    facts = len(harness.write_graph("facts.tsv").read_text().splitlines())
    whole = ["--data.root=facts.tsv", "--data.val_fraction=0", "--data.test_fraction=0"]
    fit = ["fit", "--config=kg/auto.yaml", "--model.method=paths", "--trainer.max_steps=3"]
    run(*fit, *whole, "--run_dir=run").succeeded()
    model = leyden.load(BEST)
    assert (len(model.graph.triples), harness.summary("run")["step"]) == (facts, 3)
    assert model.predict("n1 next ?")[0]["calibrated"] is False
    run("test", "--ckpt_path", BEST).refused("--data.test_file")
    run("export", "--ckpt_path", BEST, "--output=out", "--format=vectors").refused("no vectors")


@pytest.mark.slow
def test_the_path_model_never_sees_a_held_out_fact_or_its_mirror():
    rows = [(f"n{n}", "knows", f"n{(n * 7 + x) % 40}") for n in range(40) for x in (1, 2)]
    write("facts.tsv", rows + [x[::-1] for x in rows])
    run(
        "fit", *TINY_PATHS, "--data.root=facts.tsv", "--trainer.max_steps=1", "--run_dir=run"
    ).succeeded()
    model = leyden.load(BEST)
    held_out, adjacency = model.hparams["vocabs"]["held_out"].tolist(), model.graph.adjacency
    sources = adjacency.keys // adjacency.entities // adjacency.labels
    linked = set(zip(sources.tolist(), adjacency.target.tolist(), strict=True))
    assert held_out
    assert not linked & {(head, tail) for head, _, tail in held_out}


@pytest.mark.slow
def test_exported_vectors_give_the_scores_or_say_what_they_lack(completer):
    export = ["export", "--format=vectors", "--output=out", "--ckpt_path"]
    assert "which also need the attention" in run(*export, completer).succeeded().err
    said = json.loads(Path("out/scoring.json").read_text())
    assert not said["reproduces_scores"]
    assert said["validation"]["mrr_of_vectors"] < said["validation"]["mrr_of_model"]

    plain = ["--model.encoder=none", "--model.graph=inverse", "--trainer.max_steps=1"]
    run("fit", *TINY_KG, *plain, "--run_dir=run").succeeded()
    assert "also need" not in run(*export, BEST).succeeded().err
    assert json.loads(Path("out/scoring.json").read_text())["reproduces_scores"]
    rows = [
        x.split("\t")
        for name in ("entities", "relations")
        for x in Path(f"out/{name}.tsv").read_text().splitlines()
    ]
    vectors = {name: np.array(numbers, float).view(complex) for name, *numbers in rows}
    (best, *_) = leyden.load(BEST).predict("? speaks language-1")[0]["answers"]
    product = vectors["language-1"] * vectors["INVERSE:speaks"] * vectors[best["entity"]].conj()
    assert product.sum().real == pytest.approx(best["score"], abs=1e-5)


@pytest.fixture
def own_split():
    """A model of one file, from which Leyden has held some facts out."""
    write("facts.tsv", people.generate()["train"][:600])
    run("fit", *TINY_KG, "--data.root=facts.tsv", "--run_dir=old").succeeded()
    write("new.tsv", [(f"new-{n}", "knows", "new-9") for n in range(3)])
    tune = ["fit", "--init_from=old/checkpoints/best.ckpt", "--data.root=new.tsv", "--run_dir=run"]
    return leyden.load("old/checkpoints/best.ckpt"), tune


def test_a_few_new_facts_are_all_learnt_and_leave_the_calibration_alone(own_split):
    before, tune = own_split
    assert " validate " not in run(*tune).succeeded().out
    run(*tune, "--trainer.max_steps=40").succeeded()
    after = leyden.load(BEST)
    assert len(after.graph.triples) == len(before.graph.triples) + 3
    assert after.calibration == before.calibration and after.calibration.answers


def test_a_grown_final_model_learns_what_was_held_out(own_split):
    run(*own_split[1], "--data.val_fraction=0", "--data.test_fraction=0").succeeded()
    assert len(leyden.load(BEST).graph.triples) == 603


def test_blank_rows_and_stray_spaces_in_queries_change_nothing(reasoner):
    given = ["predict", "--ckpt_path", reasoner]
    clean = json.loads(run(*given, stdin="person-3\tlives_in\t?").succeeded().out)
    typed = run(*given, stdin="\n\t\t\nperson-3 \tlives_in\t? \n  \n").succeeded().out
    assert [json.loads(x)["answers"] for x in typed.splitlines()] == [[], [], clean["answers"], []]
    assert clean["answers"]
