import shutil

import pytest
import torch
from torch._dynamo.backends.debugging import aot_eager

from tests import harness
from tests.harness import run
from tests.models.parser.parsers import TINY_PARSER, TINY_SYNTAXNET

COMPILE = "--trainer.compile=true"
NO_TEXT = "--model.neighbours.train_mentions=0"
# Each task's settings, and the most graphs that its shapes and phases call for. A CPU's eager
# dropout draws other numbers.
TASKS = {
    "nmt": ([*harness.TINY_NMT, "--model.dropout=0"], 8),
    "kg": ([*harness.TINY_KG, NO_TEXT], 12),
    "ragged kg": (harness.TINY_KG, 80),
    "image": (harness.TINY_IMAGE, 1),
    "parser": ([*TINY_SYNTAXNET, "--model.dropout=0", "--model.hidden_dropout=0"], 8),
}


@pytest.fixture(autouse=True)
def nothing_compiled_yet(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    torch.compiler.reset()


def losses(folder):
    return [row["train/loss"] for row in harness.metrics(folder) if "train/loss" in row]


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", [pytest.param(x, marks=[pytest.mark.exhaustive] * (x == "ragged kg")) for x in TASKS]
)
def test_traced_training_follows_eager_training(task, monkeypatch):
    """Tracing is the part that depends on our code, and it keeps eager's random numbers."""
    for name in ("neighbourhoods", "module"):  # as on a GPU: padded, and with dense gradients
        monkeypatch.setattr(f"leyden.models.kg.{name}.runs_ahead", lambda _: task == "kg")
    (settings, most), graphs = TASKS[task], []

    def noting(graph, inputs):
        graphs.append(graph)
        return aot_eager(graph, inputs)

    run("fit", *settings, "--run_dir=eager").succeeded()
    with torch.compiler.set_stance(force_backend=noting):
        run("fit", *settings, COMPILE, "--run_dir=traced").succeeded()
    assert 0 < len(graphs) <= most
    assert losses("traced") == pytest.approx(losses("eager"), rel=1e-3)
    assert harness.load("traced")["state_dict"].keys() == harness.load("eager")["state_dict"].keys()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs a C++ compiler")
@pytest.mark.exhaustive
def test_compiled_kernels_follow_eager_training():
    run("fit", *harness.TINY_IMAGE, "--run_dir=eager").succeeded()
    run("fit", *harness.TINY_IMAGE, COMPILE, "--run_dir=compiled").succeeded()
    assert losses("compiled") == pytest.approx(losses("eager"), rel=1e-2)


def test_a_compiler_that_fails_is_one_message():
    def broken(graph, inputs):
        raise RuntimeError("no working compiler")

    with torch.compiler.set_stance(force_backend=broken):
        result = run("fit", *harness.TINY_IMAGE, COMPILE)
    assert result.status == 1
    assert "--trainer.compile failed" in result.err and "no working compiler" in result.err


@pytest.mark.parametrize(
    "settings", [TINY_PARSER, [*harness.TINY_IMAGE, "--trainer.strategy=sharded"]]
)
def test_what_cannot_be_compiled_is_refused(settings):
    result = run("fit", *settings, COMPILE)
    assert result.status == 2 and "--trainer.compile" in result.err
