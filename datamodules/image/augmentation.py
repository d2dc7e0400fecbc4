"""Random changes to training pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torchvision.transforms import v2

from leyden.datamodules.image import filters, geometry
from leyden.errors import require
from leyden.tasks.image.batches import Batch
from leyden.tasks.image.pictures import Framing

_CHANCES = ("flip", "vertical_flip", "noise", "blur", "tone", "colour")
# Pictures are kept this much larger than the network's input when parts are cut from them.
_CROP_MARGIN = 1.5
_NOISE = v2.GaussianNoise(sigma=0.02)
_COLOUR = v2.ColorJitter(brightness=0.1, saturation=0.3, hue=0.1)


@dataclass(frozen=True)
class Augmentation:
    """Random changes to training pictures, in the order in which they are made.

    Attributes:
        crop_area: Cut out a near-square part with at least this share of the area, or as much
            as fits, and scale it up.
        shift: Move a picture by up to this many pixels each way.
        flip: The chance of mirroring left and right.
        alternate_flips: Mirror in one epoch just the pictures that the last did not.
        vertical_flip: The chance of mirroring top and bottom.
        noise: The chance of Gaussian noise.
        blur: The chance of a box, median, motion or Gaussian blur.
        tone: The chance of local equalising, embossing, sharpening, or new brightness and contrast.
        colour: The chance of a shift in hue, saturation and brightness.
        rand_augment: RandAugment's magnitude, from 0 to 30.
        erase: Paint a square of this many pixels a side grey.
        mixup: Blend pairs of pictures, with shares drawn from Beta(mixup, mixup).
        cutmix: Paste part of one picture on another, likewise. With both, each batch gets one.
    """

    crop_area: float | None = None
    shift: int = 0
    flip: float = 0.0
    alternate_flips: bool = False
    vertical_flip: float = 0.0
    noise: float = 0.0
    blur: float = 0.0
    tone: float = 0.0
    colour: float = 0.0
    rand_augment: int | None = None
    erase: int = 0
    mixup: float = 0.0
    cutmix: float = 0.0

    def check(self, size: int) -> None:
        """Refuse settings that cannot work on pictures of this size."""
        limits = dict.fromkeys((*_CHANCES, "crop_area"), 1)
        for name, most in (limits | {"shift": size - 1, "erase": size, "rand_augment": 30}).items():
            value = getattr(self, name) or 0
            require(0 <= value <= most, f"--data.augment.{name} must be from 0 to {most}.")
        require(
            self.crop_area != 0, "--data.augment.crop_area must be above 0; null crops nothing."
        )
        for name in ("mixup", "cutmix"):
            require(getattr(self, name) >= 0, f"--data.augment.{name} must not be negative.")
        require(
            not self.alternate_flips or self.flip == 0.5,
            "--data.augment.alternate_flips needs --data.augment.flip 0.5.",
        )

    @property
    def is_batched(self) -> bool:
        """Whether every change is made to a whole batch at once, as suits a GPU."""
        filtered = self.noise or self.blur or self.tone or self.colour
        return not filtered and self.rand_augment is None

    def framing(self, final: Framing) -> Framing:
        """Return the form in which training pictures are to be kept."""
        if self.crop_area is None:
            return final
        return replace(final, size=round(final.size * _CROP_MARGIN), crop=None)

    def changed(self, pixels: Tensor, aspects: Tensor, turn: Tensor, size: int) -> Tensor:
        """Change each picture by itself. `turn` says whose turn it is to be mirrored."""
        if self.crop_area is not None:
            pixels = geometry.resized_crops(pixels, aspects, self.crop_area, size)
        if self.shift:
            pixels = geometry.shifted(pixels, self.shift)
        if self.flip:
            chosen = turn if self.alternate_flips else torch.rand(len(pixels)) < self.flip
            pixels = geometry.flipped(pixels, chosen, 3)
        if self.vertical_flip:
            pixels = geometry.flipped(pixels, torch.rand(len(pixels)) < self.vertical_flip, 2)
        _change_some(pixels, self.noise, [_NOISE])
        _change_some(pixels, self.blur, filters.BLURS)
        _change_some(pixels, self.tone, filters.TONES)
        _change_some(pixels, self.colour, [_COLOUR])
        if self.rand_augment is not None:
            _change_some(pixels, 1, [v2.RandAugment(magnitude=self.rand_augment)])
        return geometry.erased(pixels, self.erase) if self.erase else pixels

    def mixed(self, pixels: Tensor, labels: Tensor, classes: int) -> Batch:
        """Return the batch, with its pictures mixed in pairs if that is asked for."""
        alphas = {v2.MixUp: self.mixup, v2.CutMix: self.cutmix}
        mixers = [kind(alpha=float(x), num_classes=classes) for kind, x in alphas.items() if x]
        if not mixers:
            return Batch(pixels, labels)
        pixels, soft_labels = mixers[torch.randint(len(mixers), ())](pixels.float(), labels)
        larger = soft_labels.argmax(1) if labels.ndim == 1 else soft_labels.round()
        return Batch(pixels, larger, soft_labels)


def _change_some(
    pixels: Tensor, chance: float, kinds: Sequence[Callable[[Tensor], Tensor]]
) -> None:
    if chance:
        for row in (torch.rand(len(pixels)) < chance).nonzero()[:, 0].tolist():
            pixels[row] = kinds[int(torch.randint(len(kinds), ()))](pixels[row])
