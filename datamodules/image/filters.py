"""Changes to one picture's sharpness and tone. Each takes and returns [3, size, size] bytes."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms import v2

_TILES, _CLIP = 8, 4
_EMBOSS = torch.tensor([[-1.0, -0.5, 0], [-0.5, 1, 0.5], [0, 0.5, 1]])
_LINES = torch.stack([torch.eye(3), torch.eye(3).flip(0), *[torch.zeros(3, 3)] * 2])
_LINES[2, 1], _LINES[3, :, 1] = 1, 1


def box_blur(picture: Tensor) -> Tensor:
    return _bytes(_windows(picture).mean((-2, -1)))


def median_blur(picture: Tensor) -> Tensor:
    return _bytes(_windows(picture).flatten(-2).median(-1).values)


def motion_blur(picture: Tensor) -> Tensor:
    line = _LINES[torch.randint(len(_LINES), ())]
    return _bytes((_windows(picture) * line).sum((-2, -1)) / 3)


def emboss(picture: Tensor) -> Tensor:
    return _bytes(picture.float().lerp((_windows(picture) * _EMBOSS).sum((-2, -1)), 0.35))


def equalise_locally(picture: Tensor) -> Tensor:
    """Contrast-limited adaptive histogram equalisation (CLAHE) of the brightness."""
    grey = v2.functional.rgb_to_grayscale(picture)[0].long()
    size = len(grey)
    tiles = max(1, min(_TILES, size // 16))  # a smaller tile has too few pixels for a histogram
    band = torch.arange(size) * tiles // size
    bins = ((band[:, None] * tiles + band) * 256 + grey).flatten()
    counts = torch.bincount(bins, minlength=tiles * tiles * 256).view(tiles, tiles, 256)
    shares = (counts / counts.sum(2, keepdim=True)).clamp(max=_CLIP / 256)
    curves = 255 * (shares + (1 - shares.sum(2, keepdim=True)) / 256).cumsum(2)
    # Each pixel blends the curves of the tiles around it, at its own brightness.
    across = (2 * torch.arange(size) + 1) / size - 1
    where = torch.stack(
        torch.broadcast_tensors((2 * grey + 1) / 256 - 1, across, across[:, None]), 2
    )
    new = F.grid_sample(curves[None, None], where[None, None], "bilinear", "border", False)
    return _bytes(picture + (new[0, 0] - grey))


BLURS = (box_blur, median_blur, motion_blur, v2.GaussianBlur(3))
TONES = (equalise_locally, emboss, v2.RandomAdjustSharpness(2, p=1), v2.ColorJitter(0.2, 0.2))


def _windows(picture: Tensor) -> Tensor:
    """Return each pixel's surroundings: [3, size, size, 3, 3]."""
    return F.pad(picture.float(), (1, 1, 1, 1), "replicate").unfold(1, 3, 1).unfold(2, 3, 1)


def _bytes(picture: Tensor) -> Tensor:
    return picture.round().clamp(0, 255).to(torch.uint8)
