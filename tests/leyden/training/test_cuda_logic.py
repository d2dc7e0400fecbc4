"""What only matters on CUDA, held to the libraries' real code on a CPU."""

from types import SimpleNamespace
from unittest import mock

import pytest
import pytorch_lightning as pl
import torch
from torch import nn

from leyden.nn import attention, recurrent
from leyden.nn.devices import sent
from tests import harness
from tests.harness import run
from tests.models.parser.parsers import TINY_PARSER
from tests.plugins import REGRESSION, Regression


def flatten_as_cudnn_does(layer):
    """Point each weight at a part of one new buffer."""
    weights = [x for x in layer._flat_weights if type(x) in (nn.Parameter, torch.Tensor)]
    if len(weights) == len(layer._flat_weights_names):
        with torch.no_grad():
            flat = torch.cat([x.flatten() for x in weights]).split([x.numel() for x in weights])
            for weight, part in zip(weights, flat, strict=True):
                weight.set_(part.view_as(weight))


@pytest.mark.slow
@pytest.mark.parametrize("task", [TINY_PARSER, harness.TINY_UNSUPERVISED], ids=["parser", "nmt"])
def test_a_sharded_lstm_learns_as_a_whole_one_does(task):
    fit = ["fit", *task, f"--trainer.callbacks+={__name__}.FlattenAsCuDNN"]
    allowed = {"PYTHONPATH": harness.CHECKOUT}
    harness.spawn(*fit, "--run_dir=whole", env=allowed).succeeded()
    harness.spawn(*fit, "--run_dir=sharded", "--trainer.strategy=sharded", env=allowed).succeeded()
    whole, sharded = (
        [row["train/loss"] for row in harness.metrics(x) if "train/loss" in row]
        for x in ("whole", "sharded")
    )
    assert sharded == pytest.approx(whole, rel=1e-5)


class FlattenAsCuDNN(pl.Callback):
    def on_train_start(self, *args):
        nn.RNNBase.flatten_parameters = flatten_as_cudnn_does


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_stay_out_of_autocast(kind):
    torch.manual_seed(0)
    layer, inputs = kind(4, 4), torch.randn(3, 2, 4).bfloat16()
    expected, state = layer(inputs.float())
    again, _ = layer(inputs.float(), state)
    recurrent.keep_outside_autocast(nn.Sequential(layer))
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(layer(inputs)[0], expected)
        assert torch.equal(layer(inputs, state)[0], again)


class WithGRU(Regression):
    def setup(self, stage):
        self.gru = nn.GRU(2, 2)

    def on_train_batch_start(self, *args):
        with torch.autocast("cpu", torch.bfloat16):
            assert self.gru(torch.ones(1, 1, 2))[0].dtype == torch.float32


def test_a_plugins_recurrent_layer_stays_out_of_autocast():
    own = [f"--model={__name__}.WithGRU", "--trainer.precision=bf16-mixed"]
    run("fit", *REGRESSION, *own).succeeded()


def test_attention_on_cuda_never_asks_cudnn(monkeypatch):
    backends = torch.backends.cuda

    def allowed(*args, **kwargs):
        return backends.cudnn_sdp_enabled(), backends.mem_efficient_sdp_enabled()

    monkeypatch.setattr(attention.F, "scaled_dot_product_attention", allowed)
    assert attention.attend(*[SimpleNamespace(is_cuda=True)] * 3) == (False, True)
    assert backends.cudnn_sdp_enabled()


def test_a_traced_copy_to_cuda_pins_nothing():
    graph = torch.fx.symbolic_trace(lambda x: sent(x, torch.device("cuda")))
    assert "pin_memory" in graph.code
    with mock.patch("torch.compiler.is_compiling", return_value=True):
        graph = torch.fx.symbolic_trace(lambda x: sent(x, torch.device("cuda")))
    assert "pin_memory" not in graph.code


FAILURES = {
    "allocator": (torch.OutOfMemoryError("CUDA out of memory."), "The GPU ran out of memory"),
    "cublas": (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), "The GPU ran out of memory"),
    "nccl": (
        torch.distributed.DistBackendError("NCCL\nncclRemoteError: x"),
        "Another process",
    ),
    "host": (None, "The machine ran out of memory"),
}


class Fails(pl.Callback):
    def __init__(self, how: str):
        self.error = FAILURES[how][0]

    def on_train_batch_start(self, trainer, *args):
        if trainer.global_step == 9:
            raise self.error or torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize("how", FAILURES)
def test_lost_memory_or_a_lost_peer_is_one_message_that_says_how_to_go_on(how):
    fails = [f"--trainer.callbacks+={__name__}.Fails", f"--trainer.callbacks.how={how}"]
    result = run("fit", *harness.TINY_KG, *fails, "--checkpoint.every_n_steps=4", "--run_dir=run")
    assert result.status == 1 and "Traceback" not in result.err
    message = result.err[result.err.index("Error: ") :]
    assert FAILURES[how][1] in message and "--run_dir run" in message
    assert ("--data.batch_size (now" in message) == (how != "nccl")
    assert len(message.splitlines()) == 1
