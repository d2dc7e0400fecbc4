"""A checkpoint brings a model, and never a destination."""

import copy
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
import yaml

import leyden
from leyden.cli.request import Request
from leyden.config.setting_names import flatten
from leyden.io import inheritance
from leyden.training.trainer import Trainer
from tests import harness, plugins
from tests.harness import run

FORMATS = harness.CHECKOUT / "tests/formats"
LIGHTNING = "pytorch_lightning"
HARMLESS = {
    "class_path": f"{LIGHTNING}.callbacks.LearningRateMonitor",
    "init_args": {"logging_interval": "step"},
}


def part(name, **arguments):
    return {"class_path": f"{LIGHTNING}.{name}", "init_args": arguments}


def strangers(task="kg"):
    """Write a checkpoint in which every destination is `theirs`."""
    contents = torch.load(FORMATS / f"1-{task}/checkpoints/last.ckpt", weights_only=True)
    record, theirs = contents["leyden"], str(Path("theirs").absolute())
    config = record["config"]
    config["model"]["init_args"]["analysis_dir"] = theirs
    contents["hyper_parameters"]["analysis_dir"] = theirs
    record["pinned"] = {"model.analysis_dir": None, "trainer.default_root_dir": None}
    record["choices"] = [{"setting": "wandb.entity", "value": "theirs", "reason": ""}]
    config["wandb"] |= {"entity": "theirs", "project": "theirs", "mode": "disabled"}
    config["trainer"] |= {
        "default_root_dir": theirs,
        "profiler": part("profilers.SimpleProfiler", dirpath=theirs, filename="profile"),
        "logger": part("loggers.CSVLogger", save_dir=theirs),
        "callbacks": [HARMLESS, part("callbacks.ModelCheckpoint", filename=f"{theirs}/x")],
    }
    torch.save(contents, "stranger.ckpt")
    return "stranger.ckpt"


@pytest.mark.parametrize("task", ["kg", "image"])
def test_scoring_and_loading_write_only_where_the_user_says(task):
    path = strangers(task)
    for command in ("validate", "test", "predict", "export"):
        assert "theirs" not in run(command, "--ckpt_path", path, "--print_config").succeeded().out
    scoring = ["validate", "--ckpt_path", path, "--trainer.limit_val_batches=1"]
    run(*scoring).succeeded()
    assert leyden.load(path).hparams["analysis_dir"] is None
    assert [each.name for each in Path().iterdir()] == [path]
    run(*scoring, "--model.analysis_dir=mine").succeeded()
    assert len(list(Path("mine").iterdir())) == 2


@pytest.mark.parametrize("option", ["ckpt_path", "init_from"])
def test_training_writes_only_where_the_user_says(option):
    settings = {option: strangers(), "wandb.mode": "disabled", "wandb.project": "mine"}
    folder = leyden.fit([], settings).folder
    assert folder.is_relative_to(Path("runs").absolute())
    assert not Path("theirs").exists()
    text = (folder / "config.yaml").read_text()
    assert "theirs" not in text
    config = yaml.safe_load(text)
    assert config["wandb"]["project"] == "mine"
    kept = [each["class_path"] for each in config["trainer"]["callbacks"] or ()]
    assert kept == [HARMLESS["class_path"]] * (option == "ckpt_path")


def test_ones_own_run_folder_keeps_its_destinations():
    own = ["--trainer.logger=CSVLogger", "--trainer.logger.save_dir=mine", "--wandb.entity=me"]
    run("fit", *plugins.REGRESSION, *own, "--run_dir=run").succeeded()
    run("fit", "--run_dir=run", "--allow_import=tests", "--trainer.max_steps=16").succeeded()
    assert len(list(Path("mine").rglob("metrics.csv"))) == 2
    assert harness.load("run")["leyden"]["config"]["wandb"]["entity"] == "me"


def test_a_plugins_destinations_are_known_by_name_at_any_depth():
    sources = {"data_dir": "a", "vocab_file": "b", "output_format": "c", "log_to": False}
    written = {"cache_dir": "x", "download_root": "x", "init_args.output_file": "x"}
    data = {"class_path": "Data", "init_args": {"inner": written}, "dict_kwargs": written | sources}
    expected = {"class_path": "Data", "init_args": {"inner": {}}, "dict_kwargs": sources}
    assert inheritance.for_new_run({"data": data, "later": {"x": 1}}) == {"data": expected}
    with pytest.raises(leyden.UserError, match="model settings"):
        inheritance.for_new_run({"model": {"init_args": "{analysis_dir: x}"}})


@pytest.mark.parametrize("folder", ["1", "1-kg", "1-image", "1-parser"])
def test_no_setting_of_a_model_or_its_training_is_taken_for_a_destination(folder):
    config = yaml.safe_load((FORMATS / folder / "config.yaml").read_text())
    left = {key for key, _ in flatten(config) if not inheritance.carries_over(key)}
    others = {key for key in left if not key.startswith(("trainer.", "wandb."))}
    assert others <= {"model.analysis_dir", "init_from"}


class Modes(pl.Callback):
    def on_train_batch_start(self, trainer, pl_module, *_):
        self.evaluating = {name for name, x in pl_module.named_modules() if not x.training}


QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


@pytest.mark.parametrize("trainer", [Trainer, pl.Trainer])
def test_a_loaded_model_predicts_in_evaluation_mode_and_trains_in_training_mode(trainer):
    run("fit", *plugins.REGRESSION, "--model.dropout=0.5", "--run_dir=run").succeeded()
    loaded = leyden.load("run/checkpoints/best.ckpt", allow_import="tests")
    assert loaded.predict(["1 2 3 4"]) == loaded.predict(["1 2 3 4"])
    chosen = copy.deepcopy(loaded).train()
    chosen.net[1].eval()
    for model, expected in ((chosen, {"net.1"}), (loaded, set())):
        fitting = trainer(max_steps=1, callbacks=[modes := Modes()], **QUIET)
        fitting.validate(model, datamodule=plugins.PlainPoints(), verbose=False)
        assert model.training == (model is chosen)
        fitting.fit(model, datamodule=plugins.PlainPoints())
        assert modes.evaluating == expected


@pytest.mark.parametrize("folder", ["1", "1-kg", "1-image", "1-parser"])
def test_each_tasks_loaded_model_trains_in_training_mode(folder):
    from leyden.cli import commands

    path = FORMATS / folder / "checkpoints/last.ckpt"
    with commands.parsed(Request.read("validate", [f"--ckpt_path={path}"])) as cli:
        cli.build()
    model = leyden.load(path)
    assert not any(each.training for each in model.modules())
    trainer = Trainer(max_steps=3, limit_val_batches=0, callbacks=[modes := Modes()], **QUIET)
    trainer.fit(model, datamodule=cli.datamodule)
    assert modes.evaluating == set()
