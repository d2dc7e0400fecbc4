"""A small network that learns in few epochs, after Keller Jordan's cifar10-airbench."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_PATCH = 12  # values in 2x2 pixels
_EPS = 5e-4  # added to eigenvalues, so that directions with no signal are not blown up


class Whitened(nn.Sequential):
    """A fixed whitening stem, blocks that each halve the picture, and a maximum over what is left.

    Args:
        widths: Each block's channels.
        depth: Convolutions in a block.
        second_moments: The mean outer product of the normalised training pictures' 2x2 patches.
    """

    def __init__(
        self, classes: int, widths: Sequence[int], depth: int, second_moments: Tensor
    ) -> None:
        blocks = [_Block(*pair, depth) for pair in pairwise([2 * _PATCH, *widths])]
        head = nn.Linear(widths[-1], classes, bias=False)
        nn.init.normal_(head.weight, std=1 / widths[-1])
        parts = OrderedDict[str, nn.Module](
            stem=nn.Sequential(_whitening(second_moments), nn.ReLU(inplace=True)),
            blocks=nn.Sequential(*blocks),
            pool=_GlobalMaxPool(),
            head=head,
        )
        super().__init__(parts)


class _Block(nn.Module):
    def __init__(self, before: int, width: int, depth: int) -> None:
        super().__init__()
        self.shrink = nn.Sequential(
            _convolution(before, width), nn.MaxPool2d(2), *_norm_relu(width)
        )
        rest = [(_convolution(width, width), *_norm_relu(width)) for _ in range(depth - 1)]
        self.refine = nn.Sequential(*(layer for layers in rest for layer in layers))
        self.residual = depth > 2

    def forward(self, features: Tensor) -> Tensor:
        features = self.shrink(features)
        return features + self.refine(features) if self.residual else self.refine(features)


class _GlobalMaxPool(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features.amax((2, 3))


def _whitening(second_moments: Tensor) -> nn.Conv2d:
    """Each direction comes with its negative, so that the ReLU loses nothing."""
    values, vectors = torch.linalg.eigh(second_moments)
    directions = (vectors / (values.clamp(min=0) + _EPS).sqrt()).T.reshape(_PATCH, 3, 2, 2)
    layer = nn.Conv2d(3, 2 * _PATCH, 2, bias=False).requires_grad_(False)
    layer.weight.copy_(torch.cat([directions, -directions]))
    return layer


def _convolution(before: int, after: int) -> nn.Conv2d:
    layer = nn.Conv2d(before, after, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight[:before])  # start by passing the input on
    return layer


def _norm_relu(width: int) -> tuple[nn.Module, nn.Module]:
    norm = nn.BatchNorm2d(width, momentum=0.4)
    norm.weight.requires_grad_(False)
    return norm, nn.ReLU(inplace=True)
