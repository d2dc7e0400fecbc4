import copy

import pytest
import torch

from leyden.optim.muon import Muon, orthogonalised
from leyden.optim.spec import OptimizerSpec


@pytest.mark.parametrize("shape", [(8, 32), (32, 8)])
def test_singular_vectors_are_kept_and_values_brought_near_one(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ orthogonalised(matrices) @ right.mT
    values = inner.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(inner, values.diag_embed(), atol=1e-4, rtol=0)
    assert 0.6 < values.min() <= values.max() < 1.25


def test_matrices_follow_torchs_muon_and_the_rest_adamw_across_a_reload():
    torch.manual_seed(0)
    ours = [torch.randn(6, 12), torch.randn(12, 6), torch.randn(9, 6)]
    start, theirs = copy.deepcopy(ours), copy.deepcopy(ours)
    spec = OptimizerSpec("muon,weight_decay=0.1", 0.01, "--x")
    optimizer = spec.build(ours, matrices=ours[:2])
    references = [
        torch.optim.Muon(theirs[:2], 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[2:], 0.01, (0.9, 0.98), weight_decay=0.1),
    ]
    for _ in range(4):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        for each in (optimizer, *references):
            each.step()
        state, optimizer = optimizer.state_dict(), spec.build(ours, matrices=ours[:2])
        optimizer.load_state_dict(state)
    torch.testing.assert_close(ours[2], theirs[2])
    for i in range(2):  # torch's is in bf16
        assert (ours[i] - theirs[i]).norm() < 0.05 * (theirs[i] - start[i]).norm()


def test_a_normalised_filter_changes_by_its_rate_along_the_orthogonalised_gradient():
    torch.manual_seed(0)
    weight = torch.nn.Parameter(5 * torch.randn(4, 3, 3, 3))
    start, weight.grad = weight.detach() * 2 / weight.detach().norm(), torch.randn_like(weight)
    Muon([{"params": [weight], "orthogonal": True}], lr=0.1, steps=8, normalise=True).step()
    left, _, right = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
    change = (start - weight.detach()).flatten(1) / 0.1
    assert torch.cosine_similarity(change.flatten(), (left @ right).flatten(), 0) > 0.97
    assert all(0.65 < size < 1.25 for size in torch.linalg.svdvals(change))
