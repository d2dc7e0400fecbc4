"""Untrained classifiers, with no data behind them."""

import json

import torch

from leyden.models.image import ImageClassifier
from leyden.tasks.image.pictures import Framing


def pixels(count=4, size=32):
    """Smooth, tinted pictures, whose neighbouring values are far from independent."""
    random = torch.Generator().manual_seed(count)
    coarse = torch.rand(count, 3, size // 2, size // 2, generator=random)
    smooth = torch.nn.functional.interpolate(coarse, size, mode="bilinear")
    noisy = smooth + 0.3 * torch.rand(smooth.shape, generator=random)
    return (noisy * torch.tensor([190, 150, 100])[:, None, None]).byte()


def patches(values):
    return torch.nn.functional.unfold(values, 2).transpose(1, 2).flatten(0, 1)


def classifier(classes="abc", size=32, **settings):
    rows = torch.nn.functional.pad(patches(pixels(16).double() / 255), (0, 1), value=1)
    vocabs = {
        "classes": json.dumps(list(classes)),
        "framing": str(Framing(size)),
        "patch_moments": rows.T @ rows / len(rows),
    }
    torch.manual_seed(0)
    return ImageClassifier(vocabs, **settings)
