"""Each task on a CUDA device. Without one, `LEYDEN_TEST_DEVICE=cpu` rehearses these tests."""

import json
import os
import warnings
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch

from leyden.nn.attention import attend
from leyden.nn.recurrent import LSTM
from leyden.training.trainer import default_precision
from tests import harness, plugins
from tests.harness import run
from tests.models.image import tinted
from tests.models.parser.parsers import SMALL_PARSER, TINY_PARSER, TINY_SYNTAXNET, write_encoder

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
TINY = {
    "transformer": harness.TINY_NMT,
    "unsupervised lstm": harness.TINY_UNSUPERVISED,
    "kg": harness.TINY_KG,
    "kg paths": harness.TINY_PATHS,
    "image": harness.TINY_IMAGE,
    "parser": TINY_PARSER,
    "syntaxnet": TINY_SYNTAXNET,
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


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_parser_over_a_text_encoder_scores_as_on_a_cpu(fine_tune):
    over = ["--model.text_encoder", write_encoder("encoder", positions=64)]
    over += [f"--model.pretrained.fine_tune={fine_tune}", "--model.pretrained.dim=8"]
    run("fit", *SMALL_PARSER, *over, *ON_DEVICE, "--run_dir=run").succeeded()
    there, here = (scores("run/checkpoints/best.ckpt", x)["val/raw/las"] for x in (DEVICE, "cpu"))
    assert there > 0.5
    assert there == pytest.approx(here, rel=0.02)


@pytest.mark.parametrize(("several", "metric"), [(False, "val/macro_f1"), (True, "val/map")])
def test_a_linear_probe_is_fitted_there_and_scores_as_on_a_cpu(several, metric):
    tinted.table("d", "train", 90) if several else tinted.folders("d", {"red": 30, "blue": 15})
    run("fit", *tinted.probing(), "--data.root=d", *ON_DEVICE, "--run_dir=run").succeeded()
    there, here = (scores("run/checkpoints/best.ckpt", x)[metric] for x in (DEVICE, "cpu"))
    assert there > 0.8
    assert there == pytest.approx(here, rel=0.02)


def test_the_path_model_learns_scores_and_explains_as_on_a_cpu():
    run("fit", *harness.SMALL_PATHS, *ON_DEVICE, "--run_dir=run").succeeded()
    best = "run/checkpoints/best.ckpt"
    there, here = (scores(best, x)["val/mrr/paths"] for x in (DEVICE, "cpu"))
    assert there > 0.3
    assert there == pytest.approx(here, rel=0.02)
    asked = "person-3 lives_in ?\nperson-3 ? city-1\n* speaks ?\n"
    out = run("predict", "--ckpt_path", best, *ON_DEVICE, stdin=asked).succeeded().out
    assert all(json.loads(line)["answers"][0]["paths"] for line in out.splitlines()[::2])


def test_unsupervised_translation_trains_every_term():
    run("fit", *harness.TINY_UNSUPERVISED, *ON_DEVICE, "--run_dir=run").succeeded()
    logged = {name for row in harness.metrics("run") for name in row}
    assert {"train/loss/discriminator", "train/loss/denoising/en"} <= logged


def losses(folder):
    return [row["train/loss"] for row in harness.metrics(folder) if "train/loss" in row]


@pytest.mark.parametrize("task", TINY)
def test_a_deterministic_run_resumes_bit_for_bit(task):
    fit = ["fit", *TINY[task], *ON_DEVICE, *harness.FAULTS, "--trainer.deterministic=true"]
    harness.spawn(*fit, "--run_dir=whole", fresh=True).succeeded()
    crashed = harness.spawn(*fit, "--run_dir=run", env={"FAULT": "crash:8:0"}, fresh=True)
    assert crashed.status == 1
    harness.spawn(*fit, "--run_dir=run", fresh=True).succeeded()
    harness.assert_same_run("run", "whole")


@pytest.mark.parametrize("task", TINY)
def test_fsdp_trains_as_one_process_does(task):
    """cuDNN's flat copy of an LSTM's weights could part from those that FSDP gathers into."""
    fit = ["fit", *TINY[task], *ON_DEVICE, "--trainer.precision=32-true"]
    run(*fit, "--run_dir=plain").succeeded()
    harness.spawn(*fit, "--trainer.strategy=sharded", "--run_dir=sharded", fresh=True).succeeded()
    assert losses("sharded") == pytest.approx(losses("plain"), rel=1e-3)
    weights = [harness.load(folder)["state_dict"] for folder in ("sharded", "plain")]
    torch.testing.assert_close(*weights, rtol=0, atol=5e-3)


@pytest.mark.parametrize("task", TINY)
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed", "bf16-true"])
def test_half_precision_starts_at_the_loss_of_full_and_predicts(task, precision):
    fit = ["fit", *TINY[task], *ON_DEVICE, "--trainer.max_steps=4", "--trainer.log_every_n_steps=1"]
    for each in ("32-true", precision):
        run(*fit, f"--trainer.precision={each}", f"--run_dir={each}").succeeded()
    assert losses(precision)[0] == pytest.approx(losses("32-true")[0], rel=0.1)
    line = {"kg": "person-3\tlives_in\t?", "image": harness.write_pictures("pets") / "star/0.png"}
    predict = ["predict", f"--ckpt_path={precision}/checkpoints/last.ckpt", *ON_DEVICE]
    assert run(*predict, stdin=f"{line.get(task.split()[0], 'He sings.')}\n").succeeded().out


@pytest.mark.parametrize("task", ["transformer", "kg", "image", "syntaxnet"])
def test_a_compiled_run_starts_at_the_loss_of_an_eager_one(task):
    fit = ["fit", *TINY[task], *ON_DEVICE, "--trainer.log_every_n_steps=1"]
    fit += ["--model.normalisation=local"] if task == "syntaxnet" else []
    run(*fit, "--run_dir=eager").succeeded()
    run(*fit, "--trainer.compile=true", "--run_dir=compiled").succeeded()
    assert losses("compiled")[0] == pytest.approx(losses("eager")[0], rel=0.1)  # dropout differs


def test_an_lstms_small_gradients_survive_bf16_autocast():
    """cuDNN would run it in fp16, whose smallest number is 6e-8."""
    lstm, inputs = LSTM(16, 16).to(DEVICE), torch.randn(5, 8, 16, device=DEVICE)
    expected = torch.autograd.grad(lstm(inputs)[0].sum() * 1e-12, lstm.weight_ih_l0)
    with torch.autocast(DEVICE, torch.bfloat16):
        loss = lstm(inputs)[0].sum() * 1e-12
    found = torch.autograd.grad(loss, lstm.weight_ih_l0)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-16)


def test_attention_builds_no_plan_for_a_new_shape():
    states = torch.randn(8, 4, 23, 64, device=DEVICE, dtype=torch.bfloat16, requires_grad=True)
    assert "Cudnn" not in attend(states, states, states, causal=True).grad_fn.name()


class TakesAllMemory(pl.Callback):
    def on_train_batch_start(self, trainer, module, *args):
        if trainer.global_step == 9:
            torch.empty(2**50, device=module.device)


def test_running_out_of_memory_names_the_setting_to_lower():
    greedy = [f"--trainer.callbacks+={__name__}.TakesAllMemory", "--checkpoint.every_n_steps=4"]
    result = run("fit", *harness.TINY_KG, *ON_DEVICE, *greedy, "--run_dir=run")
    assert result.status == 1
    assert "out of memory. Lower --data.batch_size" in result.err and "--run_dir run" in result.err


def test_two_ranks_on_one_device_log_the_whole_sets_number():
    """As two nodes, over gloo: NCCL refuses two ranks on one GPU."""
    ddp = ["--trainer.strategy=pytorch_lightning.strategies.DDPStrategy"]
    ddp += ["--trainer.strategy.process_group_backend=gloo", "--trainer.num_nodes=2"]
    task = ["--model=tests.plugins.Logging", "--data=tests.plugins.UnevenPoints"]
    fit = ["fit", *task, *plugins.REGRESSION[2:-1], *ON_DEVICE, *ddp, "--run_dir=run"]
    shared = {"MASTER_PORT": harness.free_port(), "MASTER_ADDR": "127.0.0.1", "LOCAL_RANK": 0}
    jobs = [harness.Job(*fit, env={**shared, "NODE_RANK": n}, fresh=True) for n in range(2)]
    for job in jobs:
        job.result().succeeded()
    mean = harness.summary("run")["best"]["scores"]["val/mean/dataloader_idx_0"]
    assert mean == pytest.approx(plugins.points(13, 1)[1].mean().item(), rel=0.02)
