"""Each task on a CUDA device. Without one, `LEYDEN_TEST_DEVICE=cpu` rehearses these tests."""

import json
import os
import warnings
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch

from leyden.training.trainer import default_precision
from tests import harness
from tests.harness import run
from tests.models.parser.parsers import SMALL_PARSER

DEVICE = os.environ.get("LEYDEN_TEST_DEVICE", "cuda")
# `torch.cuda.is_available` would start CUDA in a process whose other tests must not see it.
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(DEVICE == "cuda" and not torch.cuda.device_count(), reason="needs CUDA"),
]
VISIBLE = os.environ.get("CUDA_VISIBLE_DEVICES")
# Each task's settings, and a score that it must pass.
TASKS = {
    "nmt": (harness.SMALL_NMT, "val/bleu", 10),
    "kg": ([*harness.SMALL_KG, "--model.neighbours.train_mentions=0"], "val/mrr", 0.1),
    "image": (harness.SMALL_IMAGE, "val/top1", 0.4),
    "parser": (SMALL_PARSER, "val/las", 0.5),
}
ON_DEVICE = [f"--trainer.accelerator={DEVICE}", "--trainer.devices=1"]


@pytest.fixture(autouse=True)
def devices_in_sight(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    if VISIBLE is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", VISIBLE)


class NeverWaits(pl.Callback):
    """Makes it an error to wait for the device in some steps that neither log nor validate."""

    def on_train_batch_start(self, trainer, module, *args):
        if module.device.type == "cuda":
            with warnings.catch_warnings(action="ignore"):
                torch.cuda.set_sync_debug_mode("error" if 3 <= trainer.global_step < 8 else 0)

    def on_exception(self, trainer, module, exception):
        if module.device.type == "cuda":
            torch.cuda.set_sync_debug_mode(0)


def scores(checkpoint, device):
    given = [f"--ckpt_path={checkpoint}", f"--trainer.accelerator={device}", "--trainer.devices=1"]
    run("validate", *given, "--trainer.precision=32-true", "--output=scores.json").succeeded()
    return json.loads(Path("scores.json").read_text())


@pytest.mark.parametrize("task", TASKS)
def test_a_task_learns_resumes_and_scores_as_on_a_cpu(task):
    settings, metric, least = TASKS[task]
    fit = ["fit", *settings, *ON_DEVICE, "--run_dir=run"]
    run(*fit, "--trainer.max_time=00:00:00:01").succeeded()
    run(*fit).succeeded()
    assert (harness.summary("run")["hardware"]["device"] == "cpu") == (DEVICE == "cpu")
    there, here = (scores("run/checkpoints/best.ckpt", x)[metric] for x in (DEVICE, "cpu"))
    assert there > least
    assert there == pytest.approx(here, rel=0.02)


@pytest.mark.parametrize("task", TASKS)
def test_a_step_never_waits_for_the_device(task):
    watched = [f"--trainer.callbacks+={__name__}.NeverWaits", "--trainer.log_every_n_steps=50"]
    short = ["--trainer.max_steps=10", "--trainer.limit_val_batches=1"]
    if default_precision(DEVICE) == "16-mixed":  # whose loss scaling does wait
        short += ["--trainer.precision=32-true"]
    run("fit", *TASKS[task][0], *ON_DEVICE, *watched, *short, "--run_dir=run").succeeded()
    assert harness.summary("run")["step"] == 10


def test_unsupervised_translation_trains_every_term():
    run("fit", *harness.TINY_UNSUPERVISED, *ON_DEVICE, "--run_dir=run").succeeded()
    logged = {name for row in harness.metrics("run") for name in row}
    assert {"train/loss/discriminator", "train/loss/denoising/en"} <= logged
