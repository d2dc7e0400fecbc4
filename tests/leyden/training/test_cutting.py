import copy
from itertools import combinations, pairwise

import pytest
import timm
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

from leyden.errors import UserError
from leyden.models.image.cifar_resnet import CifarResNet
from leyden.models.image.whitened import Whitened
from leyden.training.cutting import cut

NETWORKS = {
    "whitened": lambda: Whitened(5, (8, 8, 16), 3, torch.eye(12)),
    "cifar_resnet20": lambda: CifarResNet(5, 3),
    "timm resnet": lambda: timm.create_model(
        "test_resnet", num_classes=5, drop_rate=0.3, drop_path_rate=0.3
    ),
    "convnext": lambda: timm.create_model("test_convnext", num_classes=5, drop_path_rate=0.3),
    "vit": lambda: timm.create_model("test_vit", num_classes=5, img_size=32, drop_path_rate=0.3),
    "torchvision resnet": lambda: torchvision.models.ResNet(
        torchvision.models.resnet.Bottleneck, [1, 1, 1, 1], 5, width_per_group=4
    ),
}


def through(pieces, values):
    for piece in pieces:
        values = piece(values)
        assert values.is_contiguous()
    return values


@pytest.mark.parametrize("name", NETWORKS)
def test_the_stages_together_are_the_network(name):
    network = NETWORKS[name]()
    reference = copy.deepcopy(network)
    pixels = torch.randn(4, 3, 32, 32).contiguous(memory_format=torch.channels_last)
    pieces = cut(network, pixels[:1], 3).pieces
    assert network.training
    for training in (True, False):
        results = []
        for whole, run in ((network, lambda x: through(pieces, x)), (reference, reference)):
            torch.manual_seed(0)
            scores = whole.train(training) and run(pixels)
            scores.square().mean().backward()
            results.append([scores, [x.grad for x in whole.parameters()], whole.state_dict()])
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def test_a_stage_needs_only_the_tensors_that_it_owns():
    network, values = NETWORKS["vit"]().eval(), torch.randn(2, 3, 32, 32)
    expected, weights = network(values), copy.deepcopy(network.state_dict())
    found = cut(network, values, 2)
    for stage, piece in enumerate(found.pieces):
        own = {name for name in weights if found.owners[name] == stage}
        assert sum(weights[name].numel() for name in own) == found.sizes[stage]
        network.load_state_dict({k: x if k in own else x * torch.nan for k, x in weights.items()})
        values = piece(values)
    torch.testing.assert_close(values, expected)


@pytest.mark.parametrize("stages", [1, 2, 3, 4, 6])
def test_no_other_cuts_are_more_even(stages):
    shapes = list(pairwise([3, 20, 7, 9, 30, 2, 11]))
    network = nn.Sequential(*(nn.Linear(*shape, bias=False) for shape in shapes))
    sizes = [before * after for before, after in shapes]
    least = min(
        sum(sum(sizes[start:end]) ** 2 for start, end in pairwise([0, *places, 6]))
        for places in combinations(range(1, 6), stages - 1)
    )
    found = cut(network, torch.ones(1, 3), stages).sizes
    assert (len(found), sum(found), sum(x**2 for x in found)) == (stages, sum(sizes), least)


class Pair(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.first, self.second, self.how = nn.Linear(4, 4), nn.Linear(4, 4), how
        self.register_buffer("scale", torch.ones(4))

    def forward(self, x):
        return self.how(self, x)


def branching(pair, x):
    return pair.second(pair.first(x)) if x.sum() > 0 else x


def test_a_layer_that_cannot_be_traced_stays_whole():
    network = nn.Sequential(Pair(branching), nn.Linear(4, 1))
    found = cut(network, torch.ones(1, 4), 2)
    assert found.sizes == [40, 5]
    torch.testing.assert_close(through(found.pieces, -torch.ones(1, 4)), network(-torch.ones(1, 4)))


def test_stages_follow_the_mode_and_buffers_that_change_later():
    def how(pair, x):
        return F.dropout(pair.second(pair.first(x * (2 * pair.scale))), 1.0, pair.training)

    network, values = Pair(how), torch.ones(1, 4)
    pieces = cut(network, values, 2).pieces
    network.scale = torch.full([4], 3.0)
    assert not through(pieces, values).any()
    network.eval()
    torch.testing.assert_close(through(pieces, values), network.second(network.first(6 * values)))


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        (branching, "cannot trace"),
        (lambda m, x: m.second(m.first(x)) + torch.rand(4), "does not depend on its input"),
        (lambda m, x: (m.second(m.first(x)), x), "one tensor"),
        (lambda m, x: m.second(m.first(x)) + x, "0 places"),
        (lambda m, x: m.first(m.second(m.first(x))), "0 places"),
    ],
    ids=["branch", "noise", "two outputs", "shortcut", "tied weights"],
)
def test_what_cannot_be_cut_is_refused(how, reason):
    with pytest.raises(UserError, match=reason):
        cut(Pair(how), torch.ones(1, 4), 2)
