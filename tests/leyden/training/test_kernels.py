import pytest
import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import nn

from leyden.training import kernels, products
from leyden.training.internals import onednn
from tests import harness
from tests.harness import run
from tests.plugins import REGRESSION

needs_onednn = pytest.mark.skipif(not onednn.has_products(), reason="needs oneDNN and AVX")
FAST = [pytest.param("onednn", marks=needs_onednn), "bf16"]


@pytest.fixture
def small_layers_too(monkeypatch):
    for name in ("_LEAST_WORK", "_LEAST_SIDE", "_LEAST_FAN_IN"):
        monkeypatch.setattr(products, name, 1)


def output_and_gradients(network, inputs, kind):
    with products.taken_by(kind):
        output = network(inputs)
        return output, *torch.autograd.grad(output.sin().sum(), [inputs, *network.parameters()])


@pytest.mark.parametrize(
    ("kind", "in_hardware", "error"),
    [
        pytest.param("onednn", False, 1e-5, marks=needs_onednn),
        ("bf16", False, 0.02),
        ("bf16", True, 0.02),
    ],
)
def test_outputs_and_gradients_are_the_plain_ones(
    small_layers_too, monkeypatch, kind, in_hardware, error
):
    monkeypatch.setattr(products, "has_bf16", lambda: in_hardware)
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2),
        nn.Linear(5, 7),
        nn.ELU(inplace=True),
        nn.Linear(7, 3, bias=False),
    )
    inputs = torch.randn(2, 4, 9, 9, requires_grad=True)
    fast, plain = (output_and_gradients(network, inputs, each) for each in (kind, "plain"))
    for found, expected in zip(fast, plain, strict=True):
        assert found.dtype == torch.float32
        assert (found - expected).norm() <= error * expected.norm()
    assert kind != "bf16" or not torch.equal(fast[0], plain[0])
    assert F.linear is torch._C._nn.linear


@pytest.mark.skipif(not products.has_bf16(), reason="needs bf16 in hardware")
def test_an_lstm_in_bf16_is_close_to_the_plain_one(small_layers_too):
    class Last(nn.LSTM):
        def forward(self, inputs):
            return super().forward(inputs)[0]

    torch.manual_seed(0)
    network, inputs = Last(6, 8, 2, bidirectional=True), torch.randn(9, 4, 6, requires_grad=True)
    fast, plain = (output_and_gradients(network, inputs, each) for each in ("bf16", "plain"))
    for found, expected in zip(fast, plain, strict=True):
        assert found.dtype == torch.float32
        assert 0 < (found - expected).norm() <= 0.03 * expected.norm()
    packed = nn.utils.rnn.pack_sequence([inputs[:, 0], inputs[:3, 1]])
    with products.taken_by("bf16"):
        found = network(packed).data
    assert torch.equal(found, network(packed).data)


@pytest.mark.parametrize("kind", FAST)
def test_rows_that_are_padded_to_a_common_shape_change_nothing(small_layers_too, kind):
    torch.manual_seed(0)
    layer, inputs = nn.Linear(5, 7), torch.randn(67, 5, requires_grad=True)
    fast, plain = (output_and_gradients(layer, inputs, each) for each in (kind, "plain"))
    torch.testing.assert_close(fast, plain, rtol=0.02, atol=0.1 if kind == "bf16" else 1e-5)
    shapes = {len(products.padded(torch.empty(rows, 1), kind)) for rows in range(1025, 2049)}
    assert len(shapes) == 16


@needs_onednn
def test_a_frozen_encoder_is_never_rounded(small_layers_too, monkeypatch):
    monkeypatch.delenv("LEYDEN_KERNELS")
    layer, inputs = nn.Linear(40, 40), torch.randn(67, 40)
    with products.taken_by("bf16"), products.in_fp32():
        found = layer(inputs)
    torch.testing.assert_close(found, layer(inputs))


def test_emulated_bf16_rounds_as_the_real_product_does(monkeypatch):
    left, right = torch.randint(-999, 999, (2, 8, 8)).div(7)
    found = []
    for in_hardware in (True, False):
        monkeypatch.setattr(products, "has_bf16", lambda x=in_hardware: x)
        found.append(products.times(left, right, "bf16"))
    torch.testing.assert_close(*found, rtol=2**-7, atol=0)


@pytest.mark.parametrize("kind", FAST)
def test_a_gradient_penalty_and_vmap_still_work(small_layers_too, kind):
    torch.manual_seed(0)
    layer, inputs = nn.Linear(6, 5), torch.randn(4, 6, requires_grad=True)

    def penalised(each):
        with products.taken_by(each):
            (slope,) = torch.autograd.grad(layer(inputs).tanh().sum(), inputs, create_graph=True)
            return torch.autograd.grad(slope.square().sum(), layer.weight)[0], torch.vmap(layer)(
                inputs
            )

    torch.testing.assert_close(penalised(kind), penalised("plain"), rtol=0.05, atol=0.05)


@pytest.mark.parametrize(
    ("name", "level", "flag", "expected"),
    [
        ("AMD EPYC 9R14", "AVX512", "avx512_bf16", "bf16"),
        ("Intel Xeon Platinum 8488C", "AVX512", "amx_bf16", "bf16"),
        ("AMD EPYC", "AVX512", "avx512_f", "onednn"),
        ("Intel Xeon Platinum 8375C", "AVX512", "avx512_f", "plain"),
        ("AMD EPYC 7R13", "AVX2", "avx2", "plain"),
    ],
)
def test_the_choice_follows_the_processor(monkeypatch, name, level, flag, expected):
    monkeypatch.delenv("LEYDEN_KERNELS")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name, flag: True})
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: level)
    monkeypatch.setattr(onednn, "has_products", lambda: True)
    assert kernels.chosen("auto", in_fp32_on_a_cpu=True) == expected
    assert kernels.chosen("auto", in_fp32_on_a_cpu=False) == "plain"


class ScoresInFp32(pl.Callback):
    def on_before_backward(self, *args):
        assert F.linear is not torch._C._nn.linear

    def on_validation_start(self, *args):
        assert F.linear is torch._C._nn.linear


@pytest.mark.parametrize("kind", FAST)
def test_a_run_resumes_exactly_and_moves_to_another_processor(small_layers_too, kind):
    fit, fast = ["fit", *REGRESSION, *harness.FAULTS], {"LEYDEN_KERNELS": kind}
    run(
        *fit, f"--trainer.callbacks+={__name__}.ScoresInFp32", "--run_dir=whole", env=fast
    ).succeeded()
    for folder, env in (("same", fast), ("moved", {})):
        assert run(*fit, "--run_dir", folder, env={**fast, "FAULT": "crash:8:0"}).status == 1
        assert F.linear is torch._C._nn.linear
        run(*fit, "--run_dir", folder, env=env).succeeded()
    weights = [harness.load(folder)["state_dict"] for folder in ("same", "whole")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    used = [harness.summary(x)["hardware"]["kernels"] for x in ("same", "moved")]
    assert used == [kind, "plain"]


def test_fast_kernels_are_refused_in_another_precision():
    run("fit", *REGRESSION, "--trainer.kernels=bf16", "--trainer.precision=64").refused("32-true")
