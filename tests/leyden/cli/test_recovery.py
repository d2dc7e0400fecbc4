"""Resuming, and reporting on, a run folder whose files are missing or damaged."""

import shutil
from pathlib import Path

import pytest
import torch

from leyden.io.run_folder import RunFolder
from leyden.loggers.metrics_csv import MetricsCSV
from leyden.testing.references import finished_run
from tests import harness
from tests.harness import FAULTS, assert_same_run, run
from tests.leyden.cli.test_resuming import crash, snapshot
from tests.plugins import REGRESSION

SETTINGS = [
    *REGRESSION,
    *FAULTS,
    "--trainer.val_check_interval=1",
    "--model.val_losses=[5,4,1,2,6,3,6,6,4,6,6,7]",
    "--checkpoint.keep_every_n_steps=2",
]
FIT = ["fit", *SETTINGS, "--run_dir=run"]
RUN = RunFolder(Path("run"))
DAMAGE = {
    "missing": lambda path: path.unlink(),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "garbled": lambda path: path.write_bytes(b"\xff\x81{[" + path.read_bytes()),
}
each_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@pytest.fixture(scope="module")
def reference(isolated, tmp_path_factory):
    return finished_run(tmp_path_factory, *SETTINGS)


@each_damage
@pytest.mark.parametrize("finished", [False, True])
def test_a_lost_best_checkpoint_gives_way_to_the_best_that_is_left(reference, damage, finished):
    shutil.copytree(reference, "run") if finished else crash(*FIT)
    damage(RUN.best)
    assert "holds step 4, the best that is left" in run(*FIT).succeeded().err
    best = harness.summary("run")["best"]
    assert (best["step"], best["score"], best["scores"]["val/loss"]) == (4, 2, 2)
    expected = harness.load(reference, "step-00000004")["state_dict"]
    torch.testing.assert_close(harness.load("run", "best")["state_dict"], expected, rtol=0, atol=0)
    assert "has finished" in run(*FIT).succeeded().err


def test_the_last_weights_stand_in_and_later_ones_can_beat_them():
    command = [*FIT, "--checkpoint.keep_every_n_steps=null"]
    crash(*command)
    RUN.best.unlink()
    assert "holds step 7" in run(*command).succeeded().err
    assert harness.load("run", "best")["global_step"] == 9


def test_a_run_with_no_monitor_gets_its_final_weights_back():
    command = [*FIT, "--checkpoint.monitor=null"]
    run(*command).succeeded()
    RUN.best.unlink()
    run(*command).succeeded()
    assert RUN.best.read_bytes() == RUN.last.read_bytes()


def test_a_kill_between_saving_the_best_and_the_last_is_no_damage(reference):
    crash(*FIT, at=4)
    shutil.copy(RUN.periodic(2), RUN.last)
    assert "damaged" not in run(*FIT).succeeded().err
    assert_same_run("run", reference)


@each_damage
def test_a_killed_run_without_its_last_checkpoint_is_refused_with_a_way_on(
    reference, damage, monkeypatch
):
    with monkeypatch.context() as patch:  # a killed run closes nothing
        patch.setattr("leyden.cli.summary.Summary.close", lambda *_: None)
        crash(*FIT)
    damage(RUN.last)
    before = snapshot("run")
    for command in (FIT, ["fit", "--run_dir=run"]):
        run(*command).refused(f"copy {RUN.periodic(6)} to {RUN.last}")
    assert snapshot("run") == before
    shutil.copy(RUN.periodic(6), RUN.last)
    run(*FIT).succeeded()
    assert_same_run("run", reference)


def test_a_run_that_seems_never_to_have_saved_starts_again_and_keeps_its_weights(reference):
    crash(*FIT, at=2)
    RUN.last.unlink()
    RUN.write_summary(harness.summary("run") | {"status": "running", "step": 0})
    weights = RUN.best.read_bytes()
    assert "best.ckpt.bak" in run(*FIT).succeeded().err
    assert Path("run/checkpoints/best.ckpt.bak").read_bytes() == weights
    assert_same_run("run", reference)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";"),
        lambda text: "\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        lambda text: text.replace(",", "\t").rstrip("\n"),
        lambda text: text + "\0" * 200_000,
    ],
    ids=["semicolons", "decimal commas", "tabs", "zeros"],
)
def test_metrics_in_another_form_lose_no_row(reference, resave):
    crash(*FIT)
    saved = resave(RUN.metrics.read_text()).encode()
    RUN.metrics.write_bytes(saved)
    run("report", "run").succeeded()
    assert "metrics.csv.bak" in run(*FIT).succeeded().err
    assert Path("run/metrics.csv.bak").read_bytes() == saved
    assert_same_run("run", reference)


def test_metrics_may_be_saved_or_removed_while_the_run_goes_on():
    path = Path("metrics.csv")
    logger = MetricsCSV(path)
    logger.log_metrics({"a": 0.5}, 1)
    path.write_bytes(b"step;a\r\n1;0,5\r\n")
    logger.log_metrics({"a": 2}, 2)
    assert path.read_text() == "step,a\n1,0.5\n2,2\n"
    path.unlink()
    logger.sync()
    logger.log_metrics({"a": 3}, 3)
    assert path.read_text() == "step,a\n3,3\n"


@each_damage
@pytest.mark.parametrize("name", ["summary.json", "config.yaml", "metrics.csv"])
def test_a_damaged_record_is_named_and_stops_neither_a_report_nor_the_run(reference, damage, name):
    shutil.copytree(reference, "run")
    shutil.copy(RUN.periodic(10), RUN.last)
    damage(RUN.path / name)
    reported = run("report", "run").succeeded()
    resumed = run(*FIT).succeeded()
    if damage is not DAMAGE["halved"] or name == "summary.json":  # half of a list is still a list
        assert name in reported.err
        assert name in resumed.err
    assert RUN.config.read_text() == (reference / "config.yaml").read_text()
    assert harness.summary("run")["best"] == harness.summary(reference)["best"]
    assert harness.metrics("run")[-1]["step"] == 12


def test_a_classifiers_damaged_history_and_tables_are_written_anew():
    shutil.copytree(harness.CHECKOUT / "tests/formats/1-image", "run")
    DAMAGE["garbled"](RUN.history)
    DAMAGE["zeroed"](Path("run/confusion.csv"))
    Path("run/classes.csv").write_text('\ufeff"class name";"pictures"\n', "utf-8")
    assert "history.json.bak" in run("fit", "--run_dir=run").succeeded().err
    assert RUN.history.read_text().startswith('{"mean_epoch_seconds"')
    assert Path("run/confusion.csv").read_text().startswith("true")


def test_a_damaged_start_of_any_record_costs_no_step():
    fit = ["fit", *harness.TINY_IMAGE, "--run_dir=run", "--wandb.mode=offline"]
    run(*fit, "--trainer.max_steps=4").succeeded()
    known = harness.summary("run")["wandb"]["id"]
    for name in ("confusion.csv", "classes.csv", "exhibits.json"):
        Path("run", name).write_bytes(bytes(10) + Path("run", name).read_bytes()[10:])
    Path("run/metrics.csv").write_bytes(b"\xef\xbb\xbf")
    Path("run/wandb/run-id").write_bytes(b"")
    run(*fit).succeeded()
    assert (harness.summary("run")["step"], harness.summary("run")["wandb"]["id"]) == (12, known)
    assert Path("run/confusion.csv").read_text().startswith("true")
    assert Path("run/confusion.csv.bak").exists()


def test_data_in_another_encoding_may_move():
    harness.write_graph("a.tsv").write_bytes(Path("a.tsv").read_bytes().replace(b"n1", b"\xe9"))
    own = ["--data.root=a.tsv", "--data.encoding=latin-1", "--trainer.max_steps=1"]
    run("fit", *harness.TINY_KG, *own, "--run_dir=run").succeeded()
    Path("a.tsv").rename("b.tsv")
    run("fit", "--run_dir=run", "--data.root=b.tsv", "--trainer.max_steps=2").succeeded()
    assert harness.summary("run")["step"] == 2
