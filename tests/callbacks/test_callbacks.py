from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch

import leyden
from leyden.callbacks import Checkpoints, MovingAverage, RunningLoss, Throughput, throughput
from leyden.loggers.metrics_csv import MetricsCSV
from leyden.training.trainer import Trainer
from tests import harness
from tests.harness import FAULTS, TINY_NMT, run
from tests.plugins import REGRESSION, Points, Regression

SCRIPTED = [
    "fit",
    *REGRESSION,
    *FAULTS,
    "--trainer.val_check_interval=1",
    "--model.val_losses=[5,4,2,3,1.9,3,3,3,1,3,3,3,3,3,3,3]",
    "--run_dir=run",
]


def steps():
    return tuple(harness.load("run", name)["global_step"] for name in ("best", "last"))


@pytest.mark.parametrize(
    ("settings", "best_and_last"),
    [
        ("", (9, 12)),
        ("--checkpoint.mode=max", (1, 12)),
        ("--checkpoint.monitor=val/gain", (9, 12)),
        ("--checkpoint.monitor=null", (12, 12)),
        ("--trainer.limit_val_batches=0", (12, 12)),
        ("--early_stopping.patience=1", (3, 4)),
        ("--early_stopping.patience=3", (5, 8)),
        ("--early_stopping.patience=3 --early_stopping.monitor=val/gain", (5, 8)),
        ("--early_stopping.patience=3 --early_stopping.min_delta=0.5", (5, 6)),
        ("--early_stopping.patience=2 --early_stopping.mode=max", (3, 3)),
        ("--early_stopping.patience=1 --trainer.min_steps=7", (5, 7)),
    ],
)
def test_the_best_checkpoint_and_early_stopping(settings, best_and_last):
    run(*SCRIPTED, *settings.split()).succeeded()
    assert steps() == best_and_last


def test_patience_and_the_best_score_carry_on_and_a_stopped_run_stays_stopped():
    command = [*SCRIPTED, "--early_stopping.patience=3"]
    assert run(*command, env={"FAULT": "crash:8:0"}).status == 1
    run(*command).succeeded()
    assert steps() == (5, 8)
    Path("run/summary.json").unlink()
    run(*command).succeeded()
    assert steps() == (5, 8)
    assert "patience renewed" in run(*command, "--trainer.max_steps=16").succeeded().err
    assert steps() == (9, 12)


def test_the_last_weights_are_validated_even_between_intervals():
    run("fit", *REGRESSION, "--trainer.max_steps=7", "--run_dir=run").succeeded()
    assert [row["step"] for row in harness.metrics("run") if "val/loss" in row] == [4, 7]


def test_periodic_checkpoints_are_retained():
    keep = ["--checkpoint.keep_every_n_steps=3", "--checkpoint.keep_last=2"]
    run("fit", *REGRESSION, *keep, "--run_dir=run").succeeded()
    kept = sorted(path.stem for path in Path("run/checkpoints").glob("step-*"))
    assert kept == ["step-00000009", "step-00000012"]


@pytest.mark.parametrize("accumulation", [1, 2, 3])
def test_last_is_never_more_than_every_n_steps_behind(accumulation, monkeypatch):
    saves = [0]
    monkeypatch.setattr(Trainer, "save_checkpoint", lambda self, _: saves.append(self.global_step))
    options = [f"--trainer.accumulate_grad_batches={accumulation}", "--trainer.limit_val_batches=0"]
    run("fit", *REGRESSION, *options, "--checkpoint.every_n_steps=5").succeeded()
    assert (
        sorted(set(saves))
        == {1: [0, 5, 10, 12], 2: [0, 4, 8, 12], 3: [0, 3, 6, 9, 12]}[accumulation]
    )


def test_a_schedule_drives_a_named_weight_of_any_module():
    schedules = '--lambdas.schedules={"weight": "0:1,4:0", "net.1.p": "0:0,100%:0.6"}'
    run("fit", *REGRESSION, schedules, "--run_dir=run").succeeded()
    rows = harness.metrics("run")
    assert [row["lambda/weight"] for row in rows] == [0.75, 0.25, 0, 0, 0, 0]
    assert [row["train/loss"] > 0 for row in rows] == [True, True, False, False, False, False]
    assert rows[-1]["lambda/net.1.p"] == pytest.approx(0.55)


class Recorder(pl.Callback):
    def __init__(self):
        self.losses, self.weights, self.validated = [], [], []

    def on_train_start(self, trainer, module):
        self.weights.append(module.net[0].weight.detach().clone())

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.losses.append(outputs["loss"].item() * trainer.accumulate_grad_batches)
        self.on_train_start(trainer, module)

    def on_validation_batch_start(self, trainer, module, *args):
        self.validated.append(module.net[0].weight.detach().clone())


def fit(*callbacks, **options):
    torch.manual_seed(0)
    recorder, model = Recorder(), Regression()
    trainer = Trainer(
        max_steps=6,
        val_check_interval=3,
        log_every_n_steps=3,
        callbacks=[recorder, *callbacks],
        logger=MetricsCSV(Path("metrics.csv")),
        enable_checkpointing=False,
        enable_progress_bar=False,
        **options,
    )
    trainer.fit(model, Points())
    return recorder, model


@pytest.mark.parametrize("accumulation", [1, 2])
def test_the_logged_loss_is_the_mean_since_the_previous_row(accumulation):
    losses = fit(RunningLoss(), accumulate_grad_batches=accumulation)[0].losses
    logged = [row["train/loss"] for row in harness.metrics(".")]
    assert logged == pytest.approx([sum(losses[:3]) / 3, sum(losses[3:]) / 3])


def test_throughput_leaves_out_validation(monkeypatch):
    class Clock(pl.Callback):
        now = 0.0

        def perf_counter(self):
            return self.now

        def on_train_batch_start(self, *args):
            self.now += 0.25

        def on_validation_start(self, *args):
            self.now += 100

    monkeypatch.setattr(throughput, "time", clock := Clock())
    fit(clock, meter := Throughput())
    assert [row["train/batches_per_second"] for row in harness.metrics(".")] == [4, 4]
    assert meter.seconds == {"training": 1.5, "validation": 200}


def test_averaging_scores_the_average_and_does_not_disturb_training():
    recorder, model = fit(MovingAverage(0.25))
    torch.testing.assert_close(recorder.weights, fit()[0].weights, rtol=0, atol=0)
    average = recorder.weights[0]
    for decay, weights in zip(
        [0.1, 2 / 11, 0.25, 0.25, 0.25, 0.25], recorder.weights[1:], strict=True
    ):
        average = decay * average + (1 - decay) * weights
    torch.testing.assert_close(recorder.validated[-1], average)
    torch.testing.assert_close(model.net[0].weight.detach(), average)


def test_a_decay_of_one_is_the_plain_mean():
    recorder, model = fit(MovingAverage(1))
    mean = torch.stack(recorder.weights[1:]).mean(0)
    torch.testing.assert_close(model.net[0].weight.detach(), mean)


def test_a_checkpoint_predicts_with_the_average():
    run("fit", *TINY_NMT, "--run_dir=averaged").succeeded()
    run("fit", *TINY_NMT, "--averaging.decay=null", "--run_dir=raw").succeeded()
    name = "network.decoder.embedding"
    raw = harness.load("raw")["state_dict"][name]
    assert harness.load("averaged")["training_weights"][name].equal(raw)
    assert not leyden.load("averaged/checkpoints/last.ckpt").state_dict()[name].equal(raw)


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere():
    plain = run("fit", *REGRESSION).succeeded().err
    assert "step 4/12  train/loss" in plain
    assert "\x1b" not in plain
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm"}
    assert "Training" in run("fit", *REGRESSION, env=terminal).succeeded().err.partition("\x1b")[2]
    assert "step 4/12" not in run("fit", *REGRESSION, "--trainer.enable_progress_bar=false").err


def test_lightning_finds_the_best_checkpoint_from_python():
    saver = Checkpoints("val/loss")
    trainer = Trainer(max_epochs=3, callbacks=[saver], logger=False, default_root_dir="run")
    trainer.fit(Regression(), Points())
    (scores,) = trainer.validate(datamodule=Points(), ckpt_path="best", verbose=False)
    assert scores["val/loss"] == saver.best["score"]
