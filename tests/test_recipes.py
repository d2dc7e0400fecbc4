"""The recipes at full size, or on their real data."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import leyden
from leyden.datamodules.folders import data_folder
from leyden.io.text import TextReader
from tests import harness
from tests.harness import run
from tests.models.nmt.test_ctranslate2 import translated
from tests.models.parser.test_parsing import blanked, official_scores, on_gold_tokens

pytestmark = pytest.mark.slow


def require_multi30k():
    folder = data_folder() / "multi30k"
    if len(list(folder.glob("*.en.gz")) + list(folder.glob("*.fr.gz"))) < 6:
        pytest.skip(f"Multi30k is not in {folder}; set LEYDEN_DATA")
    return folder


@pytest.mark.alone
@pytest.mark.exhaustive
def test_the_demo_reaches_90_bleu_and_translates_as_the_readme_says(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    demo = harness.Job("fit", "--config=nmt.yaml", "--run_dir=run", fresh=True)
    demo.result(timeout=900).succeeded()
    scores = harness.summary("run")["best"]["scores"]
    assert min(scores["val/bleu/en-fr"], scores["val/bleu/fr-en"]) >= 90
    readme = (harness.CHECKOUT / "README.md").read_text(encoding="utf-8")
    line, expected = re.search(r'echo "(.*)" \|\n.*\n# (.*)', readme).groups()
    assert leyden.load("run/checkpoints/best.ckpt").predict([line]) == [expected]


@pytest.mark.exhaustive
def test_a_short_multi30k_run_learns_and_sacrebleu_agrees():
    folder = require_multi30k()
    assert "29,000" in run("check", "--config=nmt/multi30k.yaml").succeeded().out
    fit = ["fit", "--config=nmt/multi30k.yaml", "--trainer.max_steps=500", "--run_dir=run"]
    run(*fit).succeeded()
    checkpoint, source = "--ckpt_path=run/checkpoints/best.ckpt", folder / "test_2016_flickr.en.gz"
    run("test", checkpoint, "--output=scores.json").succeeded()
    run("predict", checkpoint, "--input", source, "--output=out.fr").succeeded()
    references = TextReader().lines(folder / "test_2016_flickr.fr.gz")
    Path("ref.fr").write_text("\n".join(references) + "\n", encoding="utf-8")
    sacrebleu = [
        sys.executable,
        "-m",
        "sacrebleu",
        "ref.fr",
        "-i",
        "out.fr",
        "-lc",
        "-b",
        "-w",
        "3",
    ]
    ours = json.loads(Path("scores.json").read_text())["test/bleu_lc/en-fr"]
    assert ours == pytest.approx(float(subprocess.check_output(sacrebleu)), abs=0.002)
    assert ours > 25

    run("export", checkpoint, "--output=out", "--format=ctranslate2").succeeded()
    lines = list(TextReader().lines(folder / "val.en.gz"))
    greedy = leyden.load("run/checkpoints/best.ckpt", beam_size=1).predict(lines)
    same = sum(map(str.__eq__, greedy, translated("out/ctranslate2/en-fr", lines)))
    print(f"CTranslate2 agrees on {same} of {len(lines)} lines.")
    # Leyden also protects the few names and numbers, and cuts out this weak model's loops.
    assert same >= 0.9 * len(lines)


@pytest.mark.exhaustive
def test_a_short_unsupervised_multi30k_run_translates():
    require_multi30k()
    short = ["--trainer.max_steps=100", "--data.rough.rounds=0", "--model.beam_size=1"]
    run("fit", "--config=nmt/multi30k-unsupervised.yaml", *short, "--run_dir=run").succeeded()
    summary = harness.summary("run")
    assert summary["best"]["monitor"] == "val/round_trip"
    assert not any(role.startswith("train") for role in summary["checksums"])
    assert summary["best"]["scores"]["val/bleu_lc"] > 5


def require_folder(name):
    folder = data_folder() / name
    if not folder.is_dir():
        pytest.skip(f"{name} is not in {folder.parent}; set LEYDEN_DATA")
    return folder


def scored_on_test(folder, *settings):
    checkpoint = f"--ckpt_path={folder}/checkpoints/best.ckpt"
    out = run("test", checkpoint, *settings, "--output=scores.json").succeeded().out
    return json.loads(Path("scores.json").read_text()), out


def test_a2n_reaches_its_figure_on_umls():
    require_folder("umls")
    run("fit", "--config=kg/umls.yaml", "--run_dir=run").succeeded()
    assert scored_on_test("run")[0]["test/mrr"] >= 0.9


@pytest.mark.parametrize(
    ("name", "unseen"), [("wn18rr", "210 of 3,134"), ("fb15k-237", "28 of 20,466")]
)
@pytest.mark.exhaustive
def test_a_short_run_on_a_real_graph_learns_and_counts_unseen_names(name, unseen):
    require_folder(name)
    short = ["--trainer.max_steps=300", "--model.dim=64", "--trainer.limit_val_batches=2"]
    run("fit", f"--config=kg/{name}.yaml", *short, "--run_dir=run").succeeded()
    scores, out = scored_on_test("run")
    assert unseen in out
    assert scores["test/mrr"] > 0.05


@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "floor"), [("wn18rr", 0.4), ("fb15k-237", 0.1)])
@pytest.mark.parametrize("length", ["", "-long"])
def test_a_short_run_of_paths_on_a_real_graph_learns(name, floor, length):
    require_folder(name)
    short = ["--trainer.max_steps=100", "--model.dim=64", "--trainer.limit_val_batches=2"]
    run("fit", f"--config=kg/{name}-paths{length}.yaml", *short, "--run_dir=run").succeeded()
    assert scored_on_test("run")[0]["test/mrr/paths"] > floor


@pytest.mark.exhaustive
def test_auto_reasons_over_a_graph_of_other_entities():
    root = require_folder("grail")
    run(
        "fit", "--config=kg/auto.yaml", "--data.root", root / "fb237_v1", "--run_dir=run"
    ).succeeded()
    other = root / "fb237_v1_ind"
    given = ["--data.root", other, "--data.graph_file", other / "train.txt"]
    assert scored_on_test("run", *given)[0]["test/mrr"] > 0.36


@pytest.mark.exhaustive
def test_a_short_cifar_run_learns():
    root = require_folder("cifar10-jpeg")
    short = ["--data.root", root, "--data.max_per_class=1000", "--trainer.max_epochs=2"]
    run("fit", "--config=image/cifar10.yaml", *short, "--run_dir=run").succeeded()
    assert harness.summary("run")["best"]["scores"]["val/top1"] > 0.55


@pytest.mark.exhaustive
def test_pretrained_weights_learn_from_few_pictures_and_predict_offline():
    root = require_folder("cifar10-jpeg")
    short = ["--data.root", root, "--data.max_per_class=30", "--data.max_held_out=200"]
    short += ["--trainer.max_steps=30", "--data.size=96"]
    fitted = run("fit", "--config=image/finetune.yaml", *short, "--run_dir=run")
    if "could not be fetched" in fitted.err:
        pytest.skip("the model hub cannot be reached")
    fitted.succeeded()
    assert harness.summary("run")["best"]["scores"]["val/top1"] > 0.4
    offline = {"HF_HUB_OFFLINE": 1, "HF_HOME": "empty", "HF_HUB_CACHE": "empty"}
    predict = [
        "predict",
        "--ckpt_path=run/checkpoints/best.ckpt",
        "--input",
        root / "test/cat/0000.jpg",
    ]
    out = harness.spawn(*predict, env=offline, fresh=True).succeeded().out
    assert len(json.loads(out)["top"]) == 5


@pytest.mark.exhaustive
def test_a_short_ewt_run_learns_and_the_official_scorer_agrees():
    gold = require_folder("ud-english-ewt") / "en_ewt-ud-test.conllu"
    short = ["--trainer.max_steps=200", "--model.bilstm.layers=1", "--model.beam_size=2"]
    run("fit", "--config=parser/ewt.yaml", *short, "--run_dir=run").succeeded()
    Path("blank.conllu").write_text(blanked(gold.read_text("utf-8")), encoding="utf-8")
    files = ["--input=blank.conllu", "--output=out.conllu"]
    run("predict", "--ckpt_path=run/checkpoints/best.ckpt", *files).succeeded()
    scores = scored_on_test("run")[0]
    assert on_gold_tokens(scores) == pytest.approx(official_scores(gold, "out.conllu"), abs=1e-7)
    assert scores["test/las"] > 0.65
