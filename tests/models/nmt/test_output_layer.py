import pytest
import torch
import torch.nn.functional as F

from leyden.models.nmt.loss import OutputLayer, summed_cross_entropy
from leyden.tasks.nmt.subwords import PAD
from leyden.training import products


@pytest.mark.parametrize(("kind", "error"), [("plain", 1e-5), ("bf16", 0.02)])
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_loss_by_chunks_of_rows_is_torchs(kind, error, smoothing):
    torch.manual_seed(0)
    parts = [torch.randn(*size, requires_grad=True) for size in ((31, 19, 8), (11, 8), (11,))]
    layer, targets = OutputLayer(*parts), torch.randint(11, (31, 19))
    options = {"ignore_index": PAD, "reduction": "sum", "label_smoothing": smoothing}
    plain = F.cross_entropy(layer.logits().flatten(0, 1), targets.flatten(), **options)
    with products.taken_by(kind):
        chunked = summed_cross_entropy(layer, targets, smoothing)
    found, expected = ((x, *torch.autograd.grad(3 * x, parts)) for x in (chunked, plain))
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() <= error * theirs.norm()
