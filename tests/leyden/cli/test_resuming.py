import shutil
from pathlib import Path

import pytest
import torch

from leyden.io.run_folder import RunFolder
from tests import harness
from tests.harness import FAULTS, TINY_NMT, assert_same_run, run
from tests.plugins import AWKWARD, REGRESSION

FIT = ["fit", *REGRESSION, *FAULTS]


def snapshot(folder):
    return {
        p: (p.stat().st_mtime_ns, p.read_bytes()) for p in Path(folder).rglob("*") if p.is_file()
    }


def crash(*arguments, at=8):
    assert "Crashed on purpose" in run(*arguments, env={"FAULT": f"crash:{at}:0"}).err


@pytest.mark.parametrize(
    "extra",
    [
        [],
        ["--trainer.accumulate_grad_batches=3", "--averaging.decay=0.5"],
        ["--data.num_workers=1"],
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_plugin_with_automatic_optimisation_resumes_exactly_from_any_step(extra):
    command = [*FIT, *extra, "--checkpoint.every_n_steps=1"]
    run(*command, "--run_dir=reference").succeeded()
    for step in range(1, 13):
        crash(*command, "--run_dir=run", at=step)
    run(*command, "--run_dir=run").succeeded()
    assert_same_run("run", "reference")


def test_a_finished_run_is_left_alone():
    first = run(*FIT, "--run_dir=run").succeeded()
    before = snapshot("run")
    again = run(*FIT, "--run_dir=run").succeeded()
    assert "has finished" in again.err
    assert again.out == first.out
    assert snapshot("run") == before


def test_a_run_killed_after_its_last_save_only_writes_its_summary():
    run(*FIT, "--run_dir=reference").succeeded()
    shutil.copytree("reference", "run")
    RunFolder(Path("run")).write_summary(
        {**harness.summary("run"), "status": "running", "best": {}}
    )
    run(*FIT, "--run_dir=run").succeeded()
    assert harness.summary("run")["status"] == "finished"
    assert_same_run("run", "reference")


def test_a_larger_max_steps_extends_the_run_and_stretches_its_schedules():
    schedule = ["--model.lambda_parallel=0:1,100%:0.5", "--model.warmup=0", "--run_dir=run"]
    run("fit", *TINY_NMT, *schedule).succeeded()
    before = harness.metrics("run")
    longer = run("fit", *TINY_NMT, *schedule, "--trainer.max_steps=20").succeeded()
    assert "from 12 to 20" in longer.err
    assert "stretch" in longer.err
    rows = harness.metrics("run")
    assert rows[:6] == before
    assert [row["step"] for row in rows] == list(range(2, 21, 2))
    assert rows[6]["lr/0"] == pytest.approx(0.004 * (1 - 13 / 20))
    assert rows[6]["lambda/parallel"] == pytest.approx(1 - 0.5 * 13 / 20)
    assert harness.summary("run")["extensions"][0]["step"] == 12


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("--model.lr=0.5", "model.lr: 0.05 -> 0.5"),
        ("--seed_everything=3", "seed_everything: 0 -> 3"),
        ("--trainer.max_steps=10", "trainer.max_steps: 12 -> 10"),
        ("--early_stopping.patience=2", "early_stopping.patience: null -> 2"),
    ],
)
def test_other_changes_are_refused_with_the_difference(change, shown):
    crash(*FIT, "--run_dir=run")
    before = snapshot("run")
    run(*FIT, change, "--run_dir=run").refused(shown)
    assert snapshot("run") == before


def test_data_may_move_but_not_change():
    fit = ["fit", *TINY_NMT, *FAULTS, "--run_dir=run"]
    harness.write_corpus("data")
    crash(*fit, "--data.root=data")
    Path("data").rename("moved")
    crash(*fit, "--data.root=moved", at=11)
    harness.write_corpus("moved", {"train": 61})
    run(*fit, "--data.root=moved").refused("data has changed", "train.en")


def test_the_run_folder_alone_resumes():
    run(*FIT, "--run_dir=reference").succeeded()
    crash(*FIT, "--run_dir=run")
    run("fit", "--run_dir=run", "--allow_import=tests").succeeded()
    assert_same_run("run", "reference")


def test_a_named_checkpoint_resumes_in_a_new_folder():
    run(*FIT, "--checkpoint.keep_every_n_steps=5", "--run_dir=first").succeeded()
    branch = ["fit", "--ckpt_path=first/checkpoints/step-00000005.ckpt", "--allow_import=tests"]
    crash(*branch, "--run_dir=second", at=10)
    run(*branch, "--run_dir=second").succeeded()
    weights = (harness.load(folder)["state_dict"] for folder in ("first", "second"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert Path("second/checkpoints/best.ckpt").exists()
    run(*branch, "--run_dir=first").refused("did not start from")


def test_a_checkpoint_from_before_a_setting_existed_resumes():
    crash(*FIT, "--run_dir=run")
    contents = harness.load("run")
    del contents["leyden"]["config"]["data"]["init_args"]["split_seed"]
    del contents["leyden"]["config"]["averaging"]
    torch.save(contents, "run/checkpoints/last.ckpt")
    assert "Resuming from step 7" in run(*FIT, "--run_dir=run").succeeded().err


def test_a_second_process_in_the_folder_is_refused():
    crash(*FIT, "--run_dir=run")
    with RunFolder(Path("run")).locked():
        run(*FIT, "--run_dir=run").refused("Another process is training in run")
    run(*FIT, "--run_dir=run").succeeded()


def test_files_that_cannot_be_resumed_are_not_overwritten():
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("precious")
    run(*FIT, "--run_dir=mine").refused("config.yaml exists")
    assert Path("mine/config.yaml").read_text() == "precious"
    run(*FIT, "--run_dir=run").succeeded()
    Path("run/checkpoints/last.ckpt").write_bytes(b"PK")
    run(*FIT, "--run_dir=run").refused("damaged")
    Path("run/checkpoints/last.ckpt").unlink()
    run(*FIT, "--run_dir=run").refused("no run/checkpoints/last.ckpt")


def test_a_mistake_found_at_the_start_can_be_mended_in_the_same_folder():
    run(*FIT, "--checkpoint.monitor=val/los", "--run_dir=run").refused("val/loss")
    run(*FIT, "--run_dir=run").succeeded()


def test_plateaus_late_layers_and_augmentation_on_the_device_resume_exactly():
    command = ["fit", *AWKWARD, *FAULTS, "--model.plateau=true", "--data.num_workers=1"]
    run(*command, "--run_dir=reference").succeeded()
    for step in (5, 9):
        crash(*command, "--run_dir=run", at=step)
    run(*command, "--run_dir=run").succeeded()
    assert_same_run("run", "reference")
    assert harness.metrics("run")[-1]["lr/0"] < 0.01


def test_a_model_that_builds_its_layers_late_is_fine_tuned():
    run("fit", *AWKWARD, "--run_dir=first").succeeded()
    tune = ["fit", *AWKWARD, "--run_dir=run"]
    run(*tune, "--init_from=first/checkpoints/last.ckpt").succeeded()
    assert harness.metrics("run")[0]["train/loss"] < harness.metrics("first")[0]["train/loss"] / 2
    run(*tune, "--init_from=first/checkpoints/best.ckpt").refused("init_from: ")


def test_a_branch_that_dies_before_its_first_save_starts_again():
    crash(*FIT, "--run_dir=first", at=6)
    branch = ["fit", "--ckpt_path=first/checkpoints/last.ckpt", "--allow_import=tests"]
    crash(*branch, "--run_dir=second", at=6)
    run(*branch, "--run_dir=second").succeeded()
    finished = "--ckpt_path=second/checkpoints/last.ckpt"
    run("fit", finished, "--allow_import=tests").refused("last step", "--trainer.max_steps")


def test_a_monitored_training_loss_carries_on():
    command = [*FIT, "--checkpoint.monitor=train/loss", "--trainer.log_every_n_steps=3"]
    run(*command, "--trainer.max_steps=14", "--checkpoint.every_n_steps=1", "--run_dir=a")
    crash(*command, "--trainer.max_steps=14", "--checkpoint.every_n_steps=1", "--run_dir=b")
    resumed = run("fit", "--run_dir=b", "--allow_import=tests").succeeded()
    assert "step 8/14  train/loss" in resumed.err  # last logged at step 6, before the crash
    assert_same_run("b", "a")
