"""From bytes to each class's score, whichever network is inside."""

import re
from dataclasses import dataclass
from typing import Literal, Self

import torch
from torch import Tensor, nn

from leyden.errors import UserError, require
from leyden.models.image import surgery, zoo
from leyden.models.image.cifar_resnet import CifarResNet
from leyden.models.image.whitened import Whitened

Init = Literal["own", "xavier"]


@dataclass(frozen=True)
class Design:
    """See `ImageClassifier` for the fields that are its settings.

    Attributes:
        borrowed: Training starts from weights that were published for this network.
        patch_moments: The mean outer product of [a 2x2 training patch from 0 to 1, and a 1].
    """

    name: str
    classes: int
    size: int
    patch_moments: Tensor
    widths: tuple[int, ...]
    depth: int
    small_stem: bool
    init: Init
    freeze: tuple[str, ...]
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None
    channels_last: bool
    borrowed: bool

    def __post_init__(self) -> None:
        require(min(self.widths, default=0) >= 1, "--model.widths must each be at least 1.")
        require(self.depth >= 1, "--model.depth must be at least 1.")
        require(min(self.std or [1]) > 0, "--model.std must be above 0.")

    @property
    def source(self) -> zoo.Timm | zoo.Torchvision | None:
        """Where the network is from, unless it is one of our own."""
        own = self.name == "whitened" or self.name.startswith("cifar_resnet")
        return None if own else zoo.find(self.name, self.size)

    def normalisation(self) -> tuple[Tensor, Tensor]:
        """Return each channel's mean and deviation: as given, as published, or as in the data."""
        mean = self.patch_moments[-1, :12].view(3, 4).mean(1)
        squares = self.patch_moments.diagonal()[:12].view(3, 4).mean(1)
        found = mean.tolist(), (squares - mean.square()).clamp(min=1e-4).sqrt().tolist()
        if self.borrowed and self.source:
            found = self.source.normalisation()  # type: ignore[assignment]
        return torch.tensor(self.mean or found[0]), torch.tensor(self.std or found[1])


class Network(nn.Module):
    """Normalises pictures, and scores them with the `layers` that a design names.

    Attributes:
        new_stem: The name of the first layer, if it has been replaced.
        needs_two_pictures: A batch norm that trains sees only one value of each picture.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        mean, std = design.normalisation()
        self.register_buffer("mean", mean)
        self.register_buffer("std", std)
        self.layers = _layers(design, mean, std)
        self.new_stem = surgery.shrink_stem(self.layers) if design.small_stem else None
        if design.init == "xavier":
            surgery.use_xavier(self.layers)
        self._frozen_norms = surgery.freeze(self.layers, design.freeze, self.new_stem)
        self._layout = torch.channels_last if design.channels_last else torch.contiguous_format
        self._require_fit(design)

    def train(self, mode: bool = True) -> Self:
        """A frozen layer keeps its statistics too."""
        super().train(mode)
        for layer in self._frozen_norms:
            layer.eval()
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        """Score [pictures, 3, size, size] values from 0 to 255: [pictures, classes]."""
        return self.layers(self.normalised(pixels))

    def normalised(self, pixels: Tensor) -> Tensor:
        # Convolutions follow their input's layout. Weights keep theirs, which sharding needs.
        values = pixels.to(self.mean.dtype).contiguous(memory_format=self._layout)
        return (values - 255 * self.mean[:, None, None]) / (255 * self.std[:, None, None])

    def averaged(self, pixels: Tensor, mirror: bool) -> Tensor:
        """Return the scores in full precision; with `mirror`, their mean over both ways round."""
        scores = self(pixels)
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        return (scores + self(pixels.flip(3))) / 2 if mirror else scores

    @torch.no_grad()
    def _require_fit(self, design: Design) -> None:
        areas: list[int] = []
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: areas.append(inputs[0][0, 0].numel()))
            for layer in self.modules()
            if isinstance(layer, nn.BatchNorm2d) and layer not in self._frozen_norms
        ]
        try:
            self.eval()(torch.zeros(1, 3, design.size, design.size))
        except (RuntimeError, AssertionError, ValueError) as error:
            raise _too_small(design, error) from None
        for hook in hooks:
            hook.remove()
        self.needs_two_pictures = 1 in areas
        self.train()


def _layers(design: Design, mean: Tensor, std: Tensor) -> nn.Module:
    if (source := design.source) is not None:
        try:
            return source.build(design.classes)
        except AssertionError as error:
            raise _too_small(design, error) from None
    if design.name == "whitened":
        # Normalising is linear in a patch with a 1 after it.
        scale, shift = (x.double().repeat_interleave(4) for x in (1 / std, -mean / std))
        normalise = torch.cat([scale.diag(), shift[:, None]], 1)
        moments = normalise @ design.patch_moments.double() @ normalise.T
        return Whitened(design.classes, design.widths, design.depth, moments)
    found = re.fullmatch(r"cifar_resnet([0-9]+)", design.name)
    blocks, rest = divmod(int(found[1]) - 2, 6) if found else (0, 0)
    require(
        blocks >= 1 and not rest,
        "--model.network: a CIFAR ResNet has 6n + 2 layers, as in cifar_resnet20.",
    )
    return CifarResNet(design.classes, blocks)


def _too_small(design: Design, error: Exception) -> UserError:
    reason = str(error).partition("\n")[0]
    return UserError(f"{design.name} cannot take pictures of --data.size {design.size}: {reason}")
