"""ResNet-20 with one-cycle SGD, on torchvision's ImageFolder, as most people would write it."""

import time
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

_NORMALISE = [transforms.ToTensor(), transforms.Normalize((0.49, 0.48, 0.45), (0.25, 0.24, 0.26))]


class Block(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        self.first, self.second = _layer(before, width, width // before), _layer(width, width)
        self.added = width - before

    def forward(self, x: Tensor) -> Tensor:
        shortcut = F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.added)) if self.added else x
        return (self.second(self.first(x).relu_()) + shortcut).relu_()


def _layer(before: int, after: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after))


def resnet20() -> nn.Module:
    widths = [16] * 4 + [32] * 3 + [64] * 3
    pool = [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    blocks = map(Block, widths, widths[1:])
    return nn.Sequential(_layer(3, 16), nn.ReLU(), *blocks, *pool, nn.Linear(64, 10))


def train(
    pictures: str, steps: int, batch: int = 64, lr: float = 0.1, crop: int = 0
) -> dict[str, Any]:
    """Return the seconds from listing the pictures to the last step, and validation accuracy."""
    torch.manual_seed(0)
    began = time.perf_counter()
    changes = [transforms.RandomCrop(32, crop)] if crop else []
    changes += [transforms.RandomHorizontalFlip(), *_NORMALISE]
    folder = ImageFolder(Path(pictures, "train"), transforms.Compose(changes))
    workers = torch.get_num_threads() // 4  # with fewer threads, all are best left to the network
    loader = DataLoader(folder, batch, shuffle=True, drop_last=True, num_workers=workers)
    network = resnet20().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(
        network.parameters(), lr, momentum=0.9, weight_decay=5e-4, nesterov=True, fused=True
    )
    cycle = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, lr, steps, pct_start=0.2, anneal_strategy="linear"
    )
    for pixels, labels in islice(chain.from_iterable(repeat(loader)), steps):
        scores = network(pixels.contiguous(memory_format=torch.channels_last))
        F.cross_entropy(scores, labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        cycle.step()
    seconds = time.perf_counter() - began
    return {"value": seconds, "score": _accuracy(network.eval(), Path(pictures, "val"))}


@torch.no_grad()
def _accuracy(network: nn.Module, path: Path) -> float:
    folder = ImageFolder(path, transforms.Compose(_NORMALISE))
    right = sum(int((network(x).argmax(1) == y).sum()) for x, y in DataLoader(folder, 100))
    return right / len(folder)
