"""Jobs of several real processes, on loopback."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
import torch

from leyden.testing.references import finished_run
from tests import harness, stress
from tests.harness import FAULTS, TINY_NMT, Job, assert_same_run, on, side_by_side
from tests.plugins import AWKWARD

pytestmark = pytest.mark.slow
FIT = ["fit", *TINY_NMT, *FAULTS, "--checkpoint.every_n_steps=100"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return finished_run(tmp_path_factory, *FIT[1:], ranks=2, on=side_by_side)


@pytest.mark.parametrize("rank", [pytest.param(0, marks=pytest.mark.exhaustive), 1])
def test_sigterm_to_either_rank_saves_and_exits_non_zero(reference, rank):
    result = on(2, *FIT, "--run_dir=run", env={"FAULT": f"SIGTERM:7:{rank}"})
    assert result.status == 143
    assert "Traceback" not in result.err
    assert harness.load("run")["global_step"] == 7
    side_by_side(2, *FIT, "--run_dir=run").succeeded()
    assert_same_run("run", reference)


@pytest.mark.parametrize(
    "name",
    [*(pytest.param(x, marks=pytest.mark.exhaustive) for x in ("SIGINT", "SIGHUP")), "SIGTERM"],
)
def test_a_signal_to_every_process_and_loader_worker_saves(name):
    env = {"FAULT": f"group-{name}:6:1", "WANDB_MODE": "offline"}
    result = on(2, *FIT, "--data.num_workers=1", "--run_dir=run", env=env)
    assert result.status == 128 + signal.Signals[name]
    assert "Traceback" not in result.err
    assert harness.load("run")["global_step"] == 6
    assert len(list(Path("run/wandb").glob("offline-run-*"))) == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [("nan:6:1", "not finite"), pytest.param("full:6:0", "No space", marks=pytest.mark.exhaustive)],
)
def test_a_fault_on_one_rank_stops_both_with_its_message(fault, message):
    result = on(2, *FIT, "--run_dir=run", env={"FAULT": fault})
    assert result.status == 1
    assert message in result.err
    assert "Traceback" not in result.err
    assert harness.load("run")["global_step"] == 4


def test_ranks_share_the_threads_and_one_new_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    watched = [*FIT, "--trainer.callbacks+=tests.plugins.Witness", "--trainer.max_steps=2"]
    env = {"WITNESS": tmp_path, "LEYDEN_CACHE": tmp_path / "cache"}
    on(2, *watched, env=env, fresh=True).succeeded()
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    assert [torch.load(f"rank{r}.pt")["threads"] for r in (0, 1)] == [max(1, cores // 2)] * 2
    assert len(list(Path("runs/nmt/sample-supervised").iterdir())) == 1


def test_fewer_examples_than_ranks(best):
    harness.write_corpus("data", {"test": 1})
    test = ["test", "--ckpt_path", best, "--data.root=data"]
    assert side_by_side(3, *test).succeeded().out == on(1, *test).out


def test_a_plugin_that_validates_through_its_shards_matches_ddp():
    fit = ["fit", *AWKWARD, "--averaging.decay=0.9", "--trainer.accumulate_grad_batches=3"]
    fit += ["--checkpoint.mode=max", "--trainer.max_steps=18"]  # validations with no save
    side_by_side(2, *fit, "--run_dir=ddp").succeeded()
    side_by_side(2, *fit, "--run_dir=sharded", "--trainer.strategy=sharded").succeeded()
    weights = (harness.load(folder)["training_weights"] for folder in ("ddp", "sharded"))
    torch.testing.assert_close(*weights, rtol=1e-4, atol=1e-5)


def test_weights_outside_the_shards_are_refused():
    loose = ["--model.loose=true", "--trainer.strategy=sharded", "--run_dir=run"]
    side_by_side(2, "fit", *AWKWARD, *loose).refused("spare.weight is outside")


def torchrun_nodes(*arguments, env=None):
    rendezvous = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={harness.free_port()}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", *rendezvous]
    programs = ([*torchrun, f"--node-rank={node}", harness.PROGRAM[1]] for node in (0, 1))
    return [Job(*arguments, program=program, env=env, fresh=True) for program in programs]


def test_two_torchrun_nodes_are_killed_and_resume_exactly(reference):
    command = [*FIT, "--trainer.num_nodes=2", "--trainer.devices=1", "--run_dir=run"]
    killed = torchrun_nodes(*command, env={"FAULT": "SIGKILL:7:1"})
    assert all(job.result().status != 0 for job in killed)
    assert harness.load("run")["global_step"] == 4
    for job in torchrun_nodes(*command):
        job.result().succeeded()
    assert_same_run("run", reference)


def slurm_nodes(*arguments, env=None):
    """Start what `srun` would on two nodes, with the variables that it sets."""
    job = {"NTASKS": 2, "NTASKS_PER_NODE": 1, "NNODES": 2, "JOB_ID": 77, "JOB_NAME": "job"}
    job |= {"NODELIST": "127.0.0.1", "LOCALID": 0, "STEP_ID": 0, "CPUS_PER_TASK": 1}
    env = {**(env or {}), "MASTER_PORT": harness.free_port()}
    return [
        Job(*arguments, env=env | {f"SLURM_{k}": v for k, v in (job | own).items()}, fresh=True)
        for own in ({"PROCID": node, "NODEID": node} for node in (0, 1))
    ]


@pytest.mark.exhaustive
def test_a_slurm_job_requeues_and_resumes_exactly(reference, tmp_path):
    Path("scontrol").write_text('#!/bin/sh\necho "$@" >> asked\n')
    Path("scontrol").chmod(0o755)
    command = [*FIT, "--run_dir=run"]
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "FAULT": "SIGUSR1:7:1"}
    statuses = [job.result().status for job in slurm_nodes(*command, env=env)]
    assert statuses == [128 + signal.SIGUSR1] * 2
    assert Path("asked").read_text() == "requeue 77\n"
    for job in slurm_nodes(*command):
        job.result().succeeded()
    assert_same_run("run", reference)


def test_a_live_run_keeps_a_second_process_out():
    endless = [*FIT, "--trainer.max_steps=100000", "--run_dir=run"]
    job = Job(*endless)
    job.wait_until(Path("run/checkpoints/last.ckpt").exists)
    second = harness.run(*endless)
    began = time.monotonic()
    job.process.terminate()
    assert job.result().status == 143
    assert time.monotonic() - began < 30
    second.refused("Another process")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("trial", stress.TRIALS, ids=lambda trial: trial.__name__)
@pytest.mark.exhaustive
def test_stress(trial, tmp_path):
    print(trial(tmp_path, seed=0))  # each trial asserts that its run ends as an unbroken one does


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("task", stress.TASKS)
@pytest.mark.exhaustive
@pytest.mark.alone  # catching a save half-written takes a core that does little but watch
def test_stress_of_a_task(task, tmp_path):
    print(*stress.abuse(task, tmp_path, seed=0, kills=5))
