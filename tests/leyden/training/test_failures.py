"""Signals, full disks and divergence."""

import os
import signal
from pathlib import Path

import pytest
import torch

from leyden import stop_signals
from tests import harness
from tests.harness import FAULTS, TINY_NMT, assert_same_run, run
from tests.plugins import REGRESSION

FIT = ["fit", *REGRESSION, *FAULTS, "--checkpoint.every_n_steps=100"]


@pytest.mark.usefixtures("default_signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGUSR1", "SIGHUP"])
def test_a_signal_saves_and_exits_non_zero(name):
    handlers = [signal.getsignal(number) for number in stop_signals.ALL]
    result = run(*FIT, "--run_dir=run", env={"FAULT": f"{name}:7:0"})
    assert result.status == 128 + signal.Signals[name]
    assert "--run_dir run" in result.err
    assert harness.load("run")["global_step"] == 7
    assert harness.summary("run")["status"] == "interrupted"
    assert [signal.getsignal(number) for number in stop_signals.ALL] == handlers
    run(*FIT, "--run_dir=run").succeeded()
    run(*FIT, "--run_dir=reference").succeeded()
    assert_same_run("run", "reference")


def test_a_signal_waits_for_accumulated_gradients():
    run(*FIT, "--trainer.accumulate_grad_batches=3", "--run_dir=run", env={"FAULT": "SIGTERM:7:0"})
    assert harness.load("run")["global_step"] == 9


def test_slurms_signal_saves_and_requeues(tmp_path):
    Path("scontrol").write_text('#!/bin/sh\necho "$@" > asked; ls run/checkpoints >> asked\n')
    Path("scontrol").chmod(0o755)
    slurm = {
        "NTASKS": "1",
        "JOB_ID": "77",
        "JOB_NAME": "job",
        "PROCID": "0",
        "NODELIST": "localhost",
    }
    env = {f"SLURM_{key}": value for key, value in slurm.items()}
    env |= {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "FAULT": "SIGUSR1:2:0"}
    assert run(*FIT, "--run_dir=run", env=env).status == 128 + signal.SIGUSR1
    assert Path("asked").read_text().split() == ["requeue", "77", "last.ckpt"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_leaves_the_previous_checkpoint():
    result = run(*FIT, "--run_dir=run", env={"FAULT": "full:6:0"})
    assert result.status == 1
    assert "last.ckpt could not be written: No space left" in result.err
    assert harness.load("run")["global_step"] == 4
    run(*FIT, "--run_dir=run").succeeded()
    run(*FIT, "--run_dir=reference").succeeded()
    assert_same_run("run", "reference")


@pytest.mark.parametrize("task", [TINY_NMT, REGRESSION], ids=["nmt", "plugin"])
def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(task):
    result = run("fit", *task, *FAULTS, "--run_dir=run", env={"FAULT": "nan:8:0"})
    assert result.status == 1
    assert "not finite at step 8" in result.err
    last = harness.load("run")
    assert last["global_step"] == 7
    assert all(torch.isfinite(weights).all() for weights in last["state_dict"].values())


def test_weights_that_overflow_after_a_finite_loss_are_not_saved():
    result = run(*FIT, "--model.lr=.inf", "--checkpoint.every_n_steps=1", "--run_dir=run")
    assert "a weight was not finite at step 1" in result.err
    assert not list(Path("run").rglob("*.ckpt"))


def test_a_job_of_another_size_than_its_launcher_started_is_refused():
    batch_script = {"SLURM_NTASKS": "1", "SLURM_JOB_ID": "7"}
    batch_script |= {f"SLURM_{name}": "0" for name in ("NODEID", "LOCALID", "PROCID")}
    run(*FIT, "--trainer.devices=2", env=batch_script).refused("SLURM started 1", "srun")
    torchrun = {"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "RANK": "0"}
    run(*FIT, "--trainer.devices=1", env=torchrun | {"LOCAL_RANK": "0"}).refused(
        "torchrun started 2"
    )
    run(*FIT, "--trainer.strategy=ddp_spawn", "--trainer.devices=2").refused("not supported")


@pytest.mark.slow
def test_two_ranks_train_save_and_speak_once():
    result = harness.on(2, *FIT, "--run_dir=run", fresh=True).succeeded()
    assert harness.load("run")["leyden"]["world_size"] == 2
    assert result.out.count("Trained for 12 steps") == 1
    assert "find_unused_parameters" not in result.err
