import pytest
import torch
import torch.nn.functional as F

from leyden.models.nmt.loss import OutputLayer
from leyden.models.nmt.sampled_softmax import sampled_cross_entropy
from leyden.tasks.nmt.subwords import PAD
from tests import harness
from tests.harness import run


@pytest.fixture
def case():
    torch.manual_seed(0)
    parts = torch.randn(4, 5, 8), torch.randn(600, 8) / 4, torch.randn(600) / 2
    targets = torch.randint(3, 600, (4, 5))
    targets[0, 3:] = PAD
    layer = OutputLayer(*(each.requires_grad_() for each in parts))
    flat = layer.logits().flatten(0, 1), targets.flatten()
    loss = F.cross_entropy(*flat, ignore_index=PAD, reduction="sum", label_smoothing=0.2)
    return layer, targets, (loss, *torch.autograd.grad(loss, layer))


def estimate(layer, targets, expected):
    loss = sampled_cross_entropy(layer, targets, expected, 0.2)
    return loss, *torch.autograd.grad(loss, layer)


def test_a_sample_of_everything_is_torchs_loss(case):
    layer, targets, exact = case
    torch.testing.assert_close(estimate(layer, targets, torch.ones(600)), exact)


def test_small_samples_average_to_torchs_loss_and_gradients(case):
    layer, targets, exact = case
    draws = [estimate(layer, targets, torch.linspace(0.6, 0, 600)) for _ in range(300)]
    assert 0.2 < draws[0][2].any(1).float().mean() < 0.45
    for found, expected, error in zip(
        zip(*draws, strict=True), exact, (0.003, 0.04, 0.04, 0.04), strict=True
    ):
        assert (torch.stack(found).mean(0) - expected).norm() < error * expected.norm()


@pytest.mark.slow
def test_a_run_follows_the_whole_softmax_and_resumes_exactly():
    fit = ["fit", *harness.TINY_NMT, *harness.FAULTS, "--trainer.limit_val_batches=0"]
    sampled = [*fit, "--model.output_sample=100", "--model.dropout=0"]
    run(*fit, "--model.dropout=0", "--run_dir=whole").succeeded()
    run(*sampled, "--run_dir=sampled").succeeded()
    whole, found = ([x["train/loss"] for x in harness.metrics(y)] for y in ("whole", "sampled"))
    assert found != whole and found == pytest.approx(whole, rel=0.05)
    assert run(*sampled, "--run_dir=run", env={"FAULT": "crash:8:0"}).status == 1
    run(*sampled, "--run_dir=run").succeeded()
    harness.assert_same_run("run", "sampled")
