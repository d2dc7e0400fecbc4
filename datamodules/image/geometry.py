"""Crops, shifts, flips and erasing, with each picture's own random draw in one batched operation.

torchvision's transforms draw once for a whole batch, and a loop over them is far slower. Draws
are made on the host, so they are the same wherever the pictures are.
"""

import math

import torch
from torch import Tensor
from torchvision.ops import roi_align

from leyden.nn.devices import sent

_WIDEST = math.log(4 / 3)


def resized_crops(pixels: Tensor, aspects: Tensor, least_area: float, size: int) -> Tensor:
    """Cut a random part from each picture, of about square proportions, and scale it to `size`.

    Args:
        pixels: Whole pictures, squashed to squares.
        aspects: Their true widths over their heights.
    """
    count, side = len(pixels), pixels.shape[-1]
    area = torch.empty(count).uniform_(least_area, 1)
    stretch = torch.empty(count).uniform_(-_WIDEST, _WIDEST).exp() / aspects
    extent = torch.stack([area * stretch, area / stretch], 1).sqrt()
    extent = extent / extent.amax(1, keepdim=True).clamp(min=1)  # shrunk until it fits
    corner = torch.rand(count, 2) * (1 - extent)
    boxes = torch.cat([torch.arange(count)[:, None], side * corner, side * (corner + extent)], 1)
    boxes = sent(boxes, pixels.device)
    return roi_align(pixels.float(), boxes, size, aligned=True).round_().to(torch.uint8)


def shifted(pixels: Tensor, most: int) -> Tensor:
    """Move each picture by up to `most` pixels each way, filling the gap with its reflection."""
    count, last = len(pixels), pixels.shape[-1] - 1
    moved = torch.randint(-most, most + 1, (2, count, 1)) + torch.arange(last + 1)
    rows, columns = sent(last - (last - moved.abs()).abs(), pixels.device)
    each = torch.arange(count, device=pixels.device)[:, None, None]
    return pixels.permute(0, 2, 3, 1)[each, rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


def flipped(pixels: Tensor, chosen: Tensor, axis: int) -> Tensor:
    return torch.where(sent(chosen, pixels.device)[:, None, None, None], pixels.flip(axis), pixels)


def erased(pixels: Tensor, side: int) -> Tensor:
    """Paint a random square of each picture grey: the cutout of DeVries and Taylor 2017."""
    size = pixels.shape[-1]
    inside = torch.arange(size) - torch.randint(size - side + 1, (2, len(pixels), 1))
    rows, columns = sent((inside >= 0) & (inside < side), pixels.device)
    return pixels.masked_fill((rows[:, :, None] & columns[:, None])[:, None], 127)
