"""Sweeps whose trials are real fits."""

import signal
from pathlib import Path

import pytest

from tests import harness
from tests.harness import CHECKOUT, TINY_KG, Job, run
from tests.leyden.sweeps.sweeping import SWEEP, ranked_trials, ranking, write

FIT = ["leyden", "fit", *(flag for flag in TINY_KG if "model.dim" not in flag)]
KG = {
    "command": [*FIT, "--config", "${args_json}"],
    "metric": {"name": "val/mrr", "goal": "maximize"},
}
OWN_DATA = ["--data.root", "facts.tsv"]


@pytest.fixture(autouse=True)
def graph(in_empty_folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    harness.write_graph("facts.tsv", size=200)


@pytest.mark.parametrize(
    ("parameter", "metric", "flag", "words"),
    [
        ("model.lrr", "val/mrr", "--model.dim=8", "no setting model.lrr. Did you mean model.lr?"),
        pytest.param(
            "model.lr", "val/mr", "--model.dim=8", "metric.name: val/mr is", marks=pytest.mark.slow
        ),
        pytest.param(
            "model.dim", "val/mrr", "--model.lr=1", "a whole number", marks=pytest.mark.slow
        ),
        pytest.param("model.lr", "val/mrr", "--data.root=absent", "absent", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_is_refused_before_any_trial(parameter, metric, flag, words):
    write({parameter: {"values": [0.1, 0.2]}}, **KG | {"metric": {"name": metric}})
    run(*SWEEP, *OWN_DATA, flag).refused("s.yaml", words)
    assert not Path("out").exists()


@pytest.mark.slow
@pytest.mark.exhaustive
def test_six_trials_one_failing_killed_midway_and_resumed():
    rates = [0.01, "fast", 0.04, 0.02, 0.001, 0.03]
    write({"model": {"parameters": {"table_lr": {"values": rates}, "dim": {"value": 16}}}}, **KG)
    sweep = [*SWEEP, *OWN_DATA, "--trainer.max_steps=80", "--trainer.val_check_interval=20"]
    job = Job(*sweep, fresh=True)
    job.wait_until(Path("out/trials/3/checkpoints/last.ckpt").exists, timeout=400)
    job.signal_all(signal.SIGKILL)
    job.result()
    assert harness.summary("out/trials/3")["status"] == "running"
    done = {path: path.stat().st_mtime_ns for path in Path("out/trials").glob("[012]/*")}

    assert "Trial 3 resumes" in run(*sweep).succeeded().err
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert "Resuming from step" in Path("out/trials/3/output.log").read_text()
    scores = {
        number: max(row.get("val/mrr", 0) for row in harness.metrics(f"out/trials/{number}"))
        for number in (0, 2, 3, 4, 5)
    }
    assert len(set(scores.values())) == 5
    order = sorted(scores, key=scores.get, reverse=True)
    expected = [(number, "finished", pytest.approx(scores[number])) for number in order]
    assert ranked_trials() == [*expected, (1, "failed", None)]
    assert "table_lr cannot be fast" in ranking()[-1]["error"]
    assert Path("out/report.html").exists()

    run("fit", "--config=out/best.yaml", "--run_dir=again").succeeded()
    assert harness.summary("again")["best"]["score"] == ranking()[0]["score"]
    assert harness.load("again")["leyden"]["config"]["data"]["init_args"]["root"].endswith(".tsv")
    run("fit", "--config=out/trials/3/config.yaml", "--run_dir=unbroken").succeeded()
    harness.assert_same_run("out/trials/3", "unbroken")


@pytest.mark.slow
def test_a_trial_may_use_ddp():
    write({"model.dim": {"value": 8}}, **KG)
    assert "Checking" not in run(*SWEEP, *OWN_DATA, "--trainer.devices=2", "--skip_check").err
    summary = harness.summary("out/trials/0")
    assert summary["hardware"]["processes"] == 2
    assert ranked_trials() == [(0, "finished", summary["best"]["score"])]
