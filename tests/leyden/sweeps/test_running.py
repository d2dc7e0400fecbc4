"""Whole sweeps, with a stand-in for `fit`."""

import json
import os
import signal
import time
from pathlib import Path

import optuna
import pytest
import yaml

from leyden.sweeps import trial_process
from tests.harness import Job, run
from tests.leyden.sweeps.sweeping import (
    SWEEP,
    numbers,
    over,
    ranked_trials,
    ranking,
    started,
    write,
)

SIX = (3, "refuse", 5, 9, 1, 5)
RANKED = [(3, "finished", 9), (2, "finished", 5), (5, "finished", 5), (0, "finished", 3)]
RANKED += [(4, "finished", 1), (1, "failed", None)]


def best(folder="out"):
    return yaml.safe_load(Path(folder, "best.yaml").read_text())


def held_at(number, *arguments, **options):
    """Start a sweep, and wait until it is in the middle of a trial."""
    Path(f"hold-{number}").touch()
    job = Job(*arguments, fresh=True, **options)
    job.wait_until(lambda: number in numbers())
    return job


def test_a_sweep_ends_with_a_ranking_the_best_config_and_a_report():
    over(*SIX)
    result = run("sweep", "--config=s.yaml").succeeded()
    (folder,) = Path("runs/sweeps/s").iterdir()
    assert ranked_trials(folder) == RANKED
    assert ranking(folder)[-1] == {
        "number": 1,
        "folder": "trials/1",
        "status": "failed",
        "score": None,
        "parameters": {"x": "refuse"},
        "error": "x cannot be refuse.",
    }
    assert best(folder) == {"x": 9}
    assert (folder / "sweep.yaml").read_bytes() == Path("s.yaml").read_bytes()
    assert "x cannot be refuse." in (folder / "report.html").read_text()
    assert "Trial 3 is the best" in result.out
    run("sweep", "--run_dir", folder).succeeded()
    assert numbers() == list(range(6))


def test_each_way_to_fail_is_recorded(monkeypatch):
    monkeypatch.setattr(trial_process, "_FAILURE_GRACE_SECONDS", 0)
    over("crash", "kill", "nothing", "nan")
    result = run(*SWEEP)
    assert result.status == 1
    assert "No trial finished" in result.err
    reasons = [
        "ZeroDivisionError: on purpose",
        "signal 9",
        "no finished run",
        "no finite val/score",
    ]
    assert all(reason in row["error"] for reason, row in zip(reasons, ranking(), strict=True))
    assert not Path("out/best.yaml").exists()


@pytest.mark.slow
def test_an_endless_sweep_that_only_fails_ends():
    over("refuse", method="random")
    assert "10 trials in a row" in run(*SWEEP, "--workers=2").err


def test_a_killed_sweep_repeats_only_the_trial_that_was_cut_off():
    over(*SIX)
    job = held_at(3, *SWEEP)
    job.signal_all(signal.SIGKILL)
    job.result()
    with Path("out/optuna.journal").open("a") as journal:
        journal.write('{"op_code":')  # as a full disk leaves it
    Path("hold-3").unlink()
    run(*SWEEP).succeeded()
    assert ranked_trials() == RANKED
    assert numbers() == [0, 1, 2, 3, 3, 4, 5]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "whole_group"),
    [
        (signal.SIGTERM, False),
        (signal.SIGINT, True),
        (signal.SIGHUP, True),
        (signal.SIGKILL, False),
    ],
)
def test_a_signal_ends_the_trials_too_and_fails_none(number, whole_group):
    write({"x": {"min": 0.0, "max": 1.0}}, method="bayes", run_cap=7)
    job = held_at(5, *SWEEP)
    job.signal_all(number) if whole_group else job.process.send_signal(number)
    result = job.result()
    assert "Traceback" not in result.err
    if number != signal.SIGKILL:
        assert result.status == 128 + number
        assert "--run_dir out" in result.err
    process = Path("/proc", str(started()[-1]["pid"]), "cmdline")
    time.sleep(0.5)
    assert not process.exists() or not process.read_bytes()
    assert ranked_trials()[-1] == (5, "running", None)
    Path("hold-5").unlink()
    run(*SWEEP).succeeded()
    run("sweep", "--config=s.yaml", "--run_dir=unbroken").succeeded()
    assert ranking() == ranking("unbroken")


@pytest.mark.slow
def test_a_sweep_outlives_its_display():
    over(*SIX)
    reader, writer = os.pipe()
    os.close(reader)
    assert Job(*SWEEP, display=writer).result().status == 0
    os.close(writer)
    assert ranked_trials() == RANKED


def test_a_second_sweep_in_the_folder_shares_the_work():
    over(*SIX)
    first = held_at(0, *SWEEP)
    assert "other workers" in run(*SWEEP, "--workers=2").succeeded().out
    assert (0, "running", None) in ranked_trials()
    Path("hold-0").unlink()
    first.result().succeeded()
    assert ranked_trials() == RANKED
    assert sorted(numbers()) == list(range(6))


@pytest.mark.slow
def test_machines_with_folders_of_their_own_share_a_database():
    over(9, 1, 2, name="shared")
    storage = "--storage=sqlite:///s.db"
    first = held_at(0, *SWEEP, storage)
    second = ["sweep", "--config=s.yaml", "--run_dir=second", storage]
    run(*second).succeeded()
    Path("hold-0").unlink()
    first.result().succeeded()
    run(*second).succeeded()
    assert numbers() == [0, 1, 2]
    assert sorted(path.name for path in Path("second/trials").iterdir()) == ["1", "2"]
    assert ranking() == ranking("second")
    assert best("second") == {"x": 9}
    assert optuna.load_study(study_name="shared", storage="sqlite:///s.db").best_value == 9
    run(*SWEEP).refused("--storage sqlite:///s.db")
    run(*second, "--run_dir=third", "--data.root=other").refused("study shared", "flags")
    refusal = run(*second, "--run_dir=fourth", "--storage=unknown://me:secret@/x").refused("***")
    assert "secret" not in refusal.err


@pytest.mark.slow
def test_workers_run_side_by_side_and_share_the_machine(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    over(1, 2, name="mine", project="ours")
    Path("hold-0").touch()
    variables = {"CUDA_VISIBLE_DEVICES": "4,5,6,7", "SLURM_NTASKS": 4, "WANDB_RUN_ID": "one"}
    job = held_at(1, *SWEEP, "--workers=2", env=variables)
    job.wait_until(lambda: len(numbers()) == 2)
    for hold in Path().glob("hold-*"):
        hold.unlink()
    job.result().succeeded()
    first, second = (x["environment"] for x in sorted(started(), key=lambda x: x["number"]))
    assert [x["CUDA_VISIBLE_DEVICES"] for x in (first, second)] == ["4,5", "6,7"]
    assert int(first["OMP_NUM_THREADS"]) == max(1, len(os.sched_getaffinity(0)) // 2)
    labels = [second[f"WANDB_{name}"] for name in ("PROJECT", "RUN_GROUP", "NAME")]
    assert labels == ["ours", "mine", "mine-1"]
    assert not first.keys() & {"SLURM_NTASKS", "WANDB_RUN_ID"}


def test_hyperband_stops_a_trial_that_is_behind():
    curves = [[1, 5, 6], [99, 2, 100], [2, 7, 8]]
    write({"curve": {"values": curves}}, early_terminate={"type": "hyperband", "min_iter": 2})
    Path("hold-1").touch()
    run(*SWEEP).succeeded()
    assert ranked_trials() == [(2, "finished", 8), (0, "finished", 6), (1, "stopped", 99)]
    assert best() == {"curve": [2, 7, 8]}


def test_run_cap_can_be_raised_and_a_target_ends_the_sweep():
    metric = {"name": "val/score", "target": 2}
    over(5, 4, 2, 1, metric=metric, run_cap=1)
    run(*SWEEP).succeeded()
    assert numbers() == [0]
    over(5, 4, 2, 1, metric=metric, run_cap=4)
    run(*SWEEP).succeeded()
    assert ranked_trials() == [(2, "finished", 2), (1, "finished", 4), (0, "finished", 5)]


def test_a_flag_replaces_the_files_run_cap():
    over(5, 4, 2, run_cap=1)
    run(*SWEEP, "--run_cap=0").refused("--run_cap")
    run(*SWEEP, "--run_cap=2").succeeded()
    assert sorted(numbers()) == [0, 1]


def test_flags_reach_every_trial_and_are_remembered():
    over(1, 2, run_cap=1)
    flags = ["--data.root", "my é", "--config", "more.yaml", "--trainer.max_steps", "-1"]
    run(*SWEEP, *flags, "--trainer.devices=2").succeeded()
    run(*SWEEP, "--data.root=other").refused("flags", "my é", "other")
    run(*SWEEP, "--seed=1").refused("--seed")
    over(1, 2)
    run(*SWEEP, "--trainer.devices=1").succeeded()
    same = ["--config=more.yaml", "--data.root=my é", "--trainer.max_steps=-1"]
    assert [start["arguments"] for start in started()] == [
        [*same, f"--trainer.devices={2 - n}", "--config", json.dumps({"x": n + 1}), folder]
        for n, folder in enumerate(["--run_dir=out/trials/0", "--run_dir=out/trials/1"])
    ]


def test_nothing_is_lost_to_a_mistake():
    over(1)
    run(*SWEEP, "--x=3").refused("x is both a flag and")
    run(*SWEEP, "--ckpt_path=a.ckpt").refused("--init_from")
    run(*SWEEP, "--workers=0").refused("--workers")
    Path("best.yaml").write_text("mine")
    run(*SWEEP, "--run_dir=.").refused("best.yaml exists")
    run(*SWEEP, "--run_dir=best.yaml").refused("is a file")
    assert Path("best.yaml").read_text() == "mine"
    run(*SWEEP).succeeded()
    kept = {path: path.read_bytes() for path in Path("out").glob("*.*")}
    over(1, 2)
    run(*SWEEP).refused("differs in its parameters")
    assert kept == {path: path.read_bytes() for path in Path("out").glob("*.*")}
    write({"run_dir": {"value": "one"}})
    run(*SWEEP).refused("run_dir", "a folder of its own")
    over(1, command=["./absent", "${args}"])
    run(*SWEEP, "--run_dir=other").refused("./absent, cannot be started")
