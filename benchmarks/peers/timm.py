"""Fine-tuning a pretrained network with timm's own parts, in a plain loop on ImageFolder."""

import time
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data import create_transform, resolve_model_data_config
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from timm.scheduler import CosineLRScheduler
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

_TICKS = 1000  # of the schedule, which runs on the clock so that it ends with the time allowed


def train(
    pictures: str, seconds: float, name: str = "resnet18.a1_in1k", lr: float = 5e-4, batch: int = 32
) -> dict[str, Any]:
    """Train every layer for some seconds, and return the accuracy on the test pictures.

    The size, crops, flips and colour jitter are timm's defaults for the network.
    """
    torch.manual_seed(0)
    folder = ImageFolder(Path(pictures, "train"))
    network: Any = timm.create_model(name, pretrained=True, num_classes=len(folder.classes))
    network.to(memory_format=torch.channels_last)
    config = resolve_model_data_config(network)
    folder.transform = create_transform(**config, is_training=True)
    workers = torch.get_num_threads() // 4  # with fewer threads, all are best left to the network
    loader = DataLoader(folder, batch, shuffle=True, drop_last=True, num_workers=workers)
    optimizer = create_optimizer_v2(network, "adamw", lr=lr, weight_decay=0.05)
    schedule = CosineLRScheduler(optimizer, _TICKS, warmup_t=_TICKS // 10, warmup_lr_init=1e-5)
    loss, steps, began = LabelSmoothingCrossEntropy(0.1), 0, time.perf_counter()
    for pixels, labels in chain.from_iterable(repeat(loader)):
        if (share := (time.perf_counter() - began) / seconds) >= 1:
            break
        schedule.step(int(share * _TICKS))
        loss(network(pixels.contiguous(memory_format=torch.channels_last)), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        steps += 1
    spent = time.perf_counter() - began
    test = ImageFolder(Path(pictures, "test"), create_transform(**config))
    network.eval()
    with torch.no_grad():
        right = sum(int((network(x).argmax(1) == y).sum()) for x, y in DataLoader(test, batch))
    return {"value": right / len(test), "seconds": spent, "steps": steps}
