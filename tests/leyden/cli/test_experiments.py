"""`fit --seeds`, and `test --run_dir` on one run or on many."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import wandb

import leyden
from leyden.testing.references import made_once
from tests import harness
from tests.harness import FAULTS, run
from tests.leyden.reports import pages
from tests.plugins import ITEMISED

FIT = ["fit", *ITEMISED, *FAULTS]
ALLOWED = "--allow_import=tests"


@pytest.fixture(scope="module")
def finished(isolated, tmp_path_factory):
    def make(folder):
        run(*FIT, "--seeds=1,2", "--run_dir", folder).succeeded()

    return made_once(tmp_path_factory, "experiment", make)


@pytest.fixture
def mine(finished):
    return Path(shutil.copytree(finished, "mine"))


def recorded(folder):
    return json.loads(Path(folder, "test_record/scores.json").read_text())


def test_each_seed_is_the_run_that_it_would_be_alone(finished):
    run(*FIT, "--seed_everything=2", "--run_dir=alone").succeeded()
    harness.assert_same_run(finished / "seed-2", "alone")
    assert harness.metrics(finished / "seed-1") != harness.metrics("alone")
    assert (
        pages.rows(pages.section(pages.read(finished / "report.html"), "Over seeds"))[1][1] == "2"
    )


@pytest.mark.parametrize("again", [[*FIT, "--seeds=[1, 2]"], ["fit", ALLOWED]])
def test_a_stopped_experiment_resumes_and_then_starts_its_other_seeds(finished, again):
    stopped = run(*FIT, "--seeds=1-2", "--run_dir=mine", env={"FAULT": "SIGTERM:5:0"})
    assert stopped.status == 143 and "with --run_dir mine." in stopped.err
    run(*FIT, "--seeds=1-2", "--run_dir=mine", "--model.lrr=1").refused()
    assert not any(Path("mine/seed-2").iterdir())
    result = run(*again, "--run_dir=mine").succeeded()
    assert result.err.count("Resuming from step 5") == 1 and "test --run_dir mine\n" in result.out
    for seed in ("seed-1", "seed-2"):
        harness.assert_same_run(Path("mine", seed), finished / seed)


def test_a_new_seed_with_other_settings_is_warned_of_before_it_trains(mine):
    alike = run(*FIT, "--seeds=7", "--run_dir", mine).succeeded().err
    unlike = run(*FIT, "--seeds=8", "--trainer.max_steps=3", "--run_dir", mine).succeeded().err
    assert "will not count" not in alike
    assert re.search(r"will not count with .*: trainer.max_steps: \d+ -> 3\.", unlike)


def test_a_seed_that_fails_does_not_keep_the_others_from_running():
    result = run(*FIT, "--seeds=1,2", "--run_dir=mine", env={"FAULT": "crash:5:0"})
    assert result.status == 1 and "2 of 2 runs failed. seed 1: Crashed" in result.err
    assert harness.summary("mine/seed-2")["status"] == "failed"


def test_a_new_seed_of_a_strangers_experiment_imports_nothing_unasked(mine):
    run("fit", "--seeds=3", "--run_dir=mine").refused("tests.plugins", "--allow_import tests")
    config = Path("mine/seed-1/config.yaml")
    start = "init_from: mine/seed-1/checkpoints/best.ckpt"
    config.write_text(config.read_text().replace("init_from: null", start))
    assert start in config.read_text()
    run("fit", "--seeds=3", "--run_dir=mine").refused("--allow_import tests")
    assert not Path("mine/seed-3").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seeds=1,x", "whole numbers"),
        ("--seeds=-1", "whole numbers"),
        ("--seeds=", "whole numbers"),
        ("--seeds=1-3,2", "has 2 twice"),
        ("--seeds=0-4000000000", "at most 1000"),
        ("--seeds=1 --seed_everything=2", "no --seed_everything"),
        ("--seeds=1 --ckpt_path=a.ckpt", "--init_from"),
        ("--seeds=1,2 --model.lrr=1", "Did you mean model.lr?"),
    ],
)
def test_a_mistake_leaves_no_folder(flags, message):
    run(*FIT, *flags.split(), "--run_dir=mine").refused(message)
    assert not Path("mine").exists()


def test_runs_and_experiments_keep_out_of_each_others_folders(mine):
    run(*FIT, "--seeds=1", "--run_dir=mine/seed-1").refused("holds a single run")
    with pytest.raises(leyden.UserError, match="one run"):
        leyden.fit("kg.yaml", run_dir="mine")
    run("validate", "--run_dir=mine").refused("Name one run, such as mine/seed-1")


def test_the_seeds_are_grouped_in_wandb_and_keep_their_own_ids(monkeypatch):
    started, init = [], wandb.init
    monkeypatch.setattr(wandb, "init", lambda **given: started.append(given) or init(**given))
    flags = ["--seeds=1,2", "--run_dir=mine", "--wandb.mode=offline"]
    run(*FIT, *flags, env={"WANDB_RUN_ID": "same"}).succeeded()
    wandb.teardown()
    assert [(x["group"], x["name"]) for x in started] == [
        ("mine", f"mine/seed-{n}") for n in (1, 2)
    ]
    assert len({x["id"] for x in started}) == 2


def test_every_run_is_tested_and_its_scores_reach_the_reports(mine):
    out = run("test", "--run_dir=mine", ALLOWED, "--output=t.csv").succeeded().out
    scores = [recorded(f"mine/seed-{n}")["scores"] for n in (1, 2)]
    assert all(x["test/loss/low"] < x["test/loss"] < x["test/loss/high"] for x in scores)
    assert f"{scores[0]['test/loss/low']:.4f} to {scores[0]['test/loss/high']:.4f}" in out
    (row,) = csv.DictReader(Path("t.csv").read_text().splitlines())
    assert float(row["test/loss"]) == pytest.approx(sum(x["test/loss"] for x in scores) / 2)
    for page in ("mine/report.html", "mine/seed-2/report.html"):
        assert "test/loss" in pages.section(pages.read(page), "Test scores").text_content()
    assert len(Path("mine/seed-1/test_record/predictions.jsonl").read_text().splitlines()) == 16
    assert "test/loss" not in Path("mine/seed-1/summary.json").read_text()


def test_only_the_user_who_trained_a_plugin_need_not_allow_it_again(mine):
    run("test", "--run_dir=mine/seed-1").refused("--allow_import tests")
    run(*FIT, "--run_dir=own").succeeded()
    run("test", "--run_dir=own").succeeded()
    assert "y" in run("predict", "--run_dir=own", stdin="1 2 3 4\n").succeeded().out


def test_a_checkpoint_that_is_named_as_a_file_is_scored_alike_but_not_recorded(mine):
    run("test", "--ckpt_path=mine/seed-1/checkpoints/best.ckpt", ALLOWED, "--output=s").succeeded()
    assert not Path("mine/seed-1/test_record").exists()
    run("test", "--run_dir=mine/seed-1", ALLOWED).succeeded()
    assert recorded("mine/seed-1")["scores"] == json.loads(Path("s").read_text())
    own = "--output=mine/seed-1/test_record/scores.json"
    run("test", "--run_dir=mine/seed-1", ALLOWED, own).refused("a training run")


def test_a_score_goes_stale_when_the_run_trains_further_or_gets_another_model(mine):
    run("test", "--run_dir=mine", ALLOWED).succeeded()
    compare = ["report", "mine/seed-1", "mine/seed-2", "--output=c.json"]
    run(*compare).succeeded()
    run("fit", "--run_dir=mine/seed-2", ALLOWED, "--trainer.max_steps=13").succeeded()
    assert "stale" in run(*compare).refused("seed-2 has no test scores").err
    assert "Test scores" not in pages.titles(pages.read("mine/seed-2/report.html"))
    run("test", "--run_dir=mine/seed-2", ALLOWED).succeeded()
    run(*compare).succeeded()
    shutil.copy("mine/seed-2/checkpoints/best.ckpt", "mine/seed-1/checkpoints")
    run(*compare).refused("seed-1 has no test scores")


def test_python_records_a_test_unless_it_changes_the_settings():
    settings = dict(flag[2:].split("=") for flag in ITEMISED)
    made = leyden.fit([], settings, run_dir="own")
    made.test({"model.dropout": 0.5})
    assert not Path("own/test_record").exists()
    assert made.test() == recorded("own")["scores"]


def test_a_run_that_cannot_be_tested_is_named_and_the_others_are_tested(mine):
    Path("mine/seed-1/checkpoints/best.ckpt").unlink()
    tested = run("test", "--run_dir=mine", ALLOWED, "--output=t.md")
    tested.refused("1 of 2 runs", "seed-1/checkpoints/best.ckpt")
    assert "unfinished or untested: 1." in Path("t.md").read_text()
    assert recorded("mine/seed-2")["step"] == 12


@pytest.mark.slow
def test_two_ranks_train_a_seed_as_they_would_alone():
    two = ["--trainer.devices=2"]
    harness.spawn("fit", *ITEMISED, *two, "--seeds=2", "--run_dir=mine").succeeded()
    harness.side_by_side(2, "fit", *ITEMISED, "--seed_everything=2", "--run_dir=alone").succeeded()
    harness.assert_same_run("mine/seed-2", "alone")
