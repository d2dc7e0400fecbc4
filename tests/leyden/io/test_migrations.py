"""A run of format 1 keeps the defaults that it was trained with."""

import shutil
from pathlib import Path

import torch

from leyden.io import checkpoint
from tests import harness
from tests.harness import run

LAST = Path("run/checkpoints/last.ckpt")
FIT = ["fit", *harness.TINY_KG, *harness.FAULTS, "--data.root=facts.tsv", "--run_dir=run"]
TYPED = ["--model.optimizer=adam", "--trainer.max_epochs=50"]


def make_format_1_run():
    """Its command has a bare `adam`, and `max_epochs` over a recipe's `max_steps`."""
    harness.write_graph("facts.tsv")
    as_it_ran = ["--model.optimizer=adam,beta1=0.5", "--data.group_held_out=false", TYPED[1]]
    assert run(*FIT, *as_it_ran, env={"FAULT": "crash:8:0"}).status == 1
    contents = torch.load(LAST)
    config = contents["leyden"]["config"]
    del config["data"]["init_args"]["group_held_out"], config["data"]["init_args"]["label_column"]
    del config["data"]["init_args"]["long_split_names"]
    config["data"]["init_args"]["columns"] = "hrt"
    config["model"]["init_args"]["optimizer"] = contents["hyper_parameters"]["optimizer"] = "adam"
    contents["leyden"]["format_version"] = 1
    torch.save(contents, LAST)


def kept(path):
    config = checkpoint.read(Path(path))["leyden"]["config"]
    model, data = (config[section]["init_args"] for section in ("model", "data"))
    return model["optimizer"], data["group_held_out"], config["trainer"]["max_steps"]


def test_repeating_its_command_resumes_it_as_it_was_even_after_a_new_save():
    make_format_1_run()
    Path("steps.yaml").write_text("trainer:\n  max_steps: 12\n")
    fit = [*(x for x in FIT if "max_steps" not in x), "--config=steps.yaml", *TYPED]
    assert run(*fit, env={"FAULT": "crash:11:0"}).status == 1
    assert torch.load(LAST)["leyden"]["format_version"] == 2
    assert "Extending" not in run(*fit).succeeded().err
    assert kept(LAST) == ("adam,beta1=0.5", False, 12)


def test_fine_tuning_keeps_its_split_only_for_its_own_data():
    make_format_1_run()
    tune = ["fit", f"--init_from={LAST}", "--trainer.max_steps=1"]
    run(*tune, "--run_dir=same").succeeded()
    run(*tune, "--data.root", harness.write_graph("other.tsv"), "--run_dir=other").succeeded()
    assert [kept(f"{x}/checkpoints/last.ckpt")[1] for x in ("same", "other")] == [False, True]


def test_a_plugins_own_settings_of_the_same_names_are_left_alone():
    config = {
        "model": {"init_args": {"optimizer": "adam"}},
        "data": {"init_args": {"split_seed": 1}},
    }
    torch.save({"state_dict": {}, "leyden": {"format_version": 1, "config": config}}, "own.ckpt")
    assert checkpoint.read(Path("own.ckpt"))["leyden"]["config"] == config


def test_a_translator_goes_on_reading_subword_marks_as_text():
    shared = dict.fromkeys(("split_seed", "max_held_out", "max_line_length", "max_expansion"), 9)
    config = {"data": {"init_args": {"vocab_lines": 9, **shared}}}
    torch.save({"state_dict": {}, "leyden": {"format_version": 1, "config": config}}, "nmt.ckpt")
    migrated = checkpoint.read(Path("nmt.ckpt"))["leyden"]["config"]
    assert migrated["data"]["init_args"]["undo_marks"] is False


def test_naming_its_own_data_again_keeps_its_split():
    make_format_1_run()
    root = torch.load(LAST)["leyden"]["config"]["data"]["init_args"]["root"]
    moved = shutil.copy(root, "moved.tsv")
    for command in (
        ["validate", "--ckpt_path", LAST, "--data.root", moved],
        ["fit", "--init_from", LAST, "--data.root", root],
    ):
        settings = run(*command, "--print_config").succeeded().out
        assert "group_held_out: false" in settings and "long_split_names: false" in settings


def test_it_goes_on_with_torchs_own_kernels():
    make_format_1_run()
    run(*FIT, *TYPED, env={"LEYDEN_KERNELS": "bf16"}).succeeded()
    assert harness.summary("run")["hardware"]["kernels"] == "plain"
