"""Settings that the command works out: a sizing rule's, and which limit ends the run."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from leyden.cli import check, sweep
from leyden.config.sizing import Choices
from tests import harness, plugins
from tests.harness import run

TASK = "model: tests.plugins.Regression\ndata: tests.plugins.Points\n"
AUTO = ["--config=auto.yaml", "--run_dir=run"]


@pytest.fixture(autouse=True)
def recipes(in_empty_folder):
    Path("auto.yaml").write_text(f"{TASK}sizing: tests.plugins.sizing\n")
    for limit in ("max_steps: 3", "max_epochs: 1"):
        Path(f"{limit.partition(':')[0]}.yaml").write_text(f"{TASK}trainer:\n  {limit}\n")


def saved(folder="run"):
    config = yaml.safe_load(Path(folder, "config.yaml").read_text())
    lr = config["model"]["init_args"]["lr"]
    return harness.summary(folder)["step"], config["trainer"]["val_check_interval"], lr


def test_choices_are_told_kept_and_repeated_by_the_saved_config():
    assert "--trainer.max_steps 10" in (told := run("fit", *AUTO).succeeded().err)
    assert "two passes of 5 batches" in told
    assert saved() == (10, 5, 0.05)
    assert len(harness.summary("run")["choices"]) == 3
    assert "Chosen" not in run("fit", "--config=run/config.yaml", "--run_dir=again").succeeded().err
    harness.assert_same_run("again", "run")


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--model.lr=0.2", (10, 5, 0.2)),
        ("--trainer.max_steps=4", (4, 2, 0.05)),
        ("--trainer.max_epochs=3", (15, 5, 0.05)),
        ("--trainer.max_epochs=null", (10, 5, 0.05)),
    ],
)
def test_a_flag_overrides_one_choice_and_later_ones_follow_it(flag, expected):
    run("fit", *AUTO, flag).succeeded()
    assert saved() == expected


def test_a_resumed_run_keeps_its_choices_whatever_the_rule_now_says(monkeypatch):
    fit = ["fit", *AUTO, *harness.FAULTS]
    assert run(*fit, env={"FAULT": "crash:8:0"}).status == 1
    monkeypatch.delattr(plugins, "sizing")
    assert "Resuming from step 5" in run(*fit).succeeded().err
    run(*fit, "--trainer.max_steps=12").succeeded()
    assert saved() == (12, 5, 0.05)


def test_a_run_keeps_the_length_that_a_flag_gave_it_and_the_choices_that_one_repeated():
    run("fit", *AUTO, "--trainer.max_steps=4").succeeded()
    run("fit", *AUTO, "--trainer.max_steps=6", "--model.lr=0.05").succeeded()
    assert "has finished" in run("fit", *AUTO).succeeded().err
    assert saved() == (6, 2, 0.05)


def test_fine_tuning_keeps_the_models_settings_and_chooses_the_length():
    run("fit", *AUTO, "--model.lr=0.2", "--trainer.max_epochs=1").succeeded()
    tune = ["fit", "--config=auto.yaml", "--init_from=run/checkpoints/best.ckpt", "--run_dir=new"]
    run(*tune).succeeded()
    assert saved("new") == (10, 5, 0.2)
    assert "has finished" in run(*tune).succeeded().err


def test_the_printed_config_holds_the_choices_or_says_why_not():
    config = yaml.safe_load(run("fit", *AUTO, "--print_config").succeeded().out)
    assert (config["trainer"]["max_steps"], config["model"]["init_args"]["lr"]) == (10, 0.05)
    unsized = run("fit", *AUTO, "--sizing=tests.plugins.none", "--print_config").succeeded()
    assert "not the sizing rule's choices" in unsized.err
    assert yaml.safe_load(unsized.out)["trainer"]["max_steps"] == -1


def test_choices_may_be_nested_null_or_numpys(monkeypatch):
    def rule(data, choices):
        choices.choose("model.dropout.entity", np.float32(0.25), "")
        choices.choose("model.dropout.source", 0.5, "")
        choices.choose("model.negatives.count", None, "")
        choices.choose("model.dim", np.int64(24), "")
        choices.choose("trainer.max_epochs", 2, "")
        choices.choose("averaging.decay", 0.9, "")

    monkeypatch.setattr(plugins, "sizing", rule)
    Path("open.yaml").write_text(
        "model: {class_path: LinkPredictor, init_args: {dropout: {source: 0.125}}}\n"
        "data: {class_path: TripleData, init_args: {dataset: sample}}\n"
    )
    out = run("fit", "--config=open.yaml", "--sizing=tests.plugins.sizing", "--print_config")
    config = yaml.safe_load(out.succeeded().out)
    model = config["model"]["init_args"]
    assert (model["dropout"]["entity"], model["dropout"]["source"]) == (0.25, 0.125)
    assert (model["negatives"]["count"], model["dim"]) == (None, 24)
    assert (config["trainer"]["max_epochs"], config["averaging"]["decay"]) == (2, 0.9)


def test_a_sweeps_check_trains_no_step(monkeypatch):
    steps = []
    monkeypatch.setattr(check._StopEarly, "on_train_batch_end", lambda *_: steps.append(1))
    sweep.write_first_error([["--config=auto.yaml", '--config={"model.lr": 0.3}']], "fault")
    assert not steps
    assert not Path("fault").exists()


def test_check_shows_the_choices_and_a_time():
    out = run("check", "--config=auto.yaml").succeeded().out
    assert "--model.lr 0.05" in out
    assert "Time: about " in out


def test_a_rule_that_does_not_exist_is_refused():
    run("check", "--config=auto.yaml", "--sizing=tests.plugins.none").refused("--sizing")


def test_a_group_that_is_given_in_part_leaves_its_other_settings_open():
    choices = Choices({"model.noise.drop": 0.3}, ["model", "model.noise.drop"])
    assert choices.choose("model.noise.drop", 0.1, "") == 0.3
    assert choices.choose("model.noise.blank", 0.2, "") == choices["model.noise.blank"] == 0.2
    assert [choice.setting for choice in choices.made] == ["model.noise.blank"]


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        (["--config=max_steps.yaml", "--trainer.max_epochs=2"], 10),
        (["--config=max_epochs.yaml", "--trainer.max_steps=7"], 7),
        (
            ["--config=max_steps.yaml", "--trainer.max_epochs=1", "--trainer.val_check_interval=9"],
            5,
        ),
        (["--config=max_steps.yaml", "--config=max_epochs.yaml"], 5),
        (["--config=max_steps.yaml", "--trainer.max_epochs=2", "--trainer.max_steps=8"], 8),
    ],
)
def test_the_last_word_on_a_runs_length_holds(arguments, steps):
    run("fit", *arguments, "--run_dir=run").succeeded()
    assert harness.summary("run")["step"] == steps
    assert "has finished" in run("fit", *arguments, "--run_dir=run").succeeded().err
