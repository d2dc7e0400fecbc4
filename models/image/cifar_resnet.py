"""The ResNets that He et al. 2016 made for CIFAR-10, of 6n + 2 layers."""

from collections import OrderedDict

import torch.nn.functional as F
from torch import Tensor, nn

_WIDTHS = (16, 32, 64)


class CifarResNet(nn.Sequential):
    """Three stages of `blocks` residual blocks, with shortcuts that have no weights."""

    def __init__(self, classes: int, blocks: int) -> None:
        parts = OrderedDict[str, nn.Module](stem=nn.Sequential(*_layer(3, 16, 1), nn.ReLU(True)))
        for stage, width in enumerate(_WIDTHS):
            halving = [stage > 0 and number == 0 for number in range(blocks)]
            parts[f"stage{stage + 1}"] = nn.Sequential(*(_Block(width, x) for x in halving))
        parts["pool"] = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        parts["head"] = nn.Linear(_WIDTHS[-1], classes)
        super().__init__(parts)


class _Block(nn.Module):
    def __init__(self, width: int, halves: bool) -> None:
        super().__init__()
        first = _layer(width // 2, width, 2) if halves else _layer(width, width, 1)
        self.branch = nn.Sequential(*first, nn.ReLU(inplace=True), *_layer(width, width, 1))
        self.new_channels = width // 2 if halves else 0

    def forward(self, features: Tensor) -> Tensor:
        shortcut = features
        if self.new_channels:
            shortcut = F.pad(features[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.new_channels))
        return F.relu(self.branch(features) + shortcut)


def _layer(before: int, after: int, stride: int) -> tuple[nn.Module, nn.Module]:
    filters = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(filters.weight, nonlinearity="relu")
    return filters, nn.BatchNorm2d(after)
