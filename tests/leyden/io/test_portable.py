"""An export holds no path, user name or account."""

import shutil
import sys
from pathlib import Path

import pytest

import leyden
from leyden.io import portable
from tests import harness
from tests.harness import run
from tests.models.parser.parsers import SMALL_PARSER, write_treebank

TASKS = {
    "nmt": (harness.TINY_NMT, harness.write_corpus, "A dog sings.", "model.bin"),
    "kg": (
        harness.TINY_KG,
        lambda root: harness.write_graph(root / "train.tsv"),
        "n0\tnext\t?",
        "entities.tsv",
    ),
    "image": (harness.TINY_IMAGE, harness.write_pictures, "alice-k/star/0.png", "model.onnx"),
    "parser": (SMALL_PARSER, write_treebank, "A dog sings.", "model.ckpt"),
}


@pytest.mark.parametrize(
    "task", ["kg", *(pytest.param(x, marks=pytest.mark.slow) for x in ("nmt", "image", "parser"))]
)
def test_no_format_says_who_trained_the_model_or_where(task, tmp_path):
    settings, write, given, expected = TASKS[task]
    write(root := Path("alice-k"))
    own = ["--data.root=alice-k", "--wandb.entity=alice-k", "--wandb.mode=disabled"]
    own += ["--trainer.default_root_dir=alice-k/runs", "--trainer.max_steps=2"]
    run("fit", *settings, *own, "--run_dir=first").succeeded()
    shutil.copy("first/checkpoints/last.ckpt", "alice-k.ckpt")
    if task == "kg":  # a record also names the checkpoints that its run came from
        run("fit", "--init_from=alice-k.ckpt", "--run_dir=tuned").succeeded()
        branch = ["--ckpt_path=tuned/checkpoints/last.ckpt", "--trainer.max_steps=3"]
        run("fit", *branch, *own[:-1], "--run_dir=branch").succeeded()
        shutil.copy("branch/checkpoints/last.ckpt", "alice-k.ckpt")
    analysis = ["--model.analysis_dir=alice-k/tables"] * (task in ("kg", "image"))
    run("export", "--ckpt_path=alice-k.ckpt", *analysis, "--output=out").succeeded()

    written = [path for path in Path("out").rglob("*") if path.is_file()]
    assert expected in {path.name for path in written}
    for private in ("alice-k", tmp_path, harness.CHECKOUT, sys.prefix):
        assert not [path for path in written if str(private).encode() in path.read_bytes()]

    slim = ["--ckpt_path=out/model.ckpt"]
    assert leyden.load("out/model.ckpt").predict([given])
    assert run("predict", *slim, stdin=given).succeeded().out
    run("validate", *slim).refused("--data.")  # and never a score on the recipe's own data
    original = run("validate", "--ckpt_path=alice-k.ckpt").succeeded().out
    assert run("validate", *slim, "--data.root", root).succeeded().out == original


def test_a_path_in_a_text_setting_goes_and_a_name_like_a_path_stays(tmp_path):
    kept = {"relation": "/film/film/genre", "separator": "/", "hub": "org/model", "sizes": [1]}
    paths = {"a": str(tmp_path), "b": [f"file://{tmp_path}"], "c": "~/x", "d": r"C:\Users\me"}
    model = {"class_path": "Model", "init_args": kept | paths}
    contents = {"leyden": {"config": {"model": model}}, "hyper_parameters": kept | paths}
    assert portable.anonymise(contents, ()) == [f"model.{name}" for name in paths]
    assert contents["leyden"]["config"]["model"]["init_args"] == kept
    assert contents["hyper_parameters"] == kept
