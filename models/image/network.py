"""From pixels to logits: the networks that `--model.network` names, and how any is called."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import torch
from torch import Tensor, nn

from leyden.errors import UserError, require
from leyden.models.image import surgery, zoo
from leyden.models.image.cifar_resnet import CifarResNet
from leyden.models.image.whitened import Whitened
from leyden.tasks.image.batches import class_names
from leyden.tasks.image.pictures import Framing

log = logging.getLogger(__name__)
Init = Literal["own", "xavier"]
WIDTHS, DEPTH = (32, 64, 128), 2


@dataclass(frozen=True)
class NetworkConfig:
    """See `ImageClassifier` for the fields that are its settings.

    Attributes:
        pretrained: Training starts from weights that were published for this network.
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
    pretrained: bool
    pool_patches: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Read a classifier's hyperparameters."""
        vocabs, freeze = given["vocabs"], given["freeze"]
        return cls(
            name=given["network"],
            classes=len(class_names(vocabs)),
            size=Framing.parse(vocabs["framing"]).size,
            patch_moments=vocabs["patch_moments"],
            widths=tuple(given["widths"]),
            freeze=tuple(freeze.replace(",", " ").split() if isinstance(freeze, str) else freeze),
            pretrained=given["pretrained"] or given["weights_file"] is not None,
            pool_patches=given["pool_patches"],
            **{
                x: given[x] for x in ("depth", "small_stem", "init", "mean", "std", "channels_last")
            },
        )

    def __post_init__(self) -> None:
        require(min(self.widths, default=0) >= 1, "--model.widths must each be at least 1.")
        require(self.depth >= 1, "--model.depth must be at least 1.")
        require(min(self.std or [1]) > 0, "--model.std must be above 0.")
        if self.name != "whitened" and (self.widths, self.depth) != (WIDTHS, DEPTH):
            log.warning("--model.widths and depth go unused: they shape only the whitened network.")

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
        if self.pretrained and self.source:
            found = self.source.normalisation()  # type: ignore[assignment]
        return torch.tensor(self.mean or found[0]), torch.tensor(self.std or found[1])


class Network(nn.Module):
    """Normalises pictures, and scores them with the `layers` that a config names.

    Attributes:
        new_stem: The name of the first layer, if it has been replaced.
        needs_two_pictures: A batch norm that trains sees only one value of each picture.
    """

    mean: Tensor
    std: Tensor
    across: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        mean, std = config.normalisation()
        self.register_buffer("mean", mean)
        self.register_buffer("std", std)
        self.layers = _layers(config, mean, std)
        self._pools_patches = config.pool_patches
        if config.pool_patches:
            surgery.widen_head(self.layers)
            down, across = self.layers.patch_embed.grid_size  # type: ignore[union-attr,misc]
            self.register_buffer("across", torch.linspace(-1, 1, across).repeat(down), False)
        self.new_stem = surgery.shrink_stem(self.layers) if config.small_stem else None
        if config.init == "xavier":
            surgery.use_xavier(self.layers)
        self._frozen_norms = surgery.freeze(self.layers, config.freeze, self.new_stem)
        self._layout = torch.channels_last if config.channels_last else torch.contiguous_format
        self._require_fit(config)

    def train(self, mode: bool = True) -> Self:
        """A frozen layer keeps its statistics too."""
        super().train(mode)
        for layer in self._frozen_norms:
            layer.eval()
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        """From [pictures, 3, size, size] values of 0 to 255 to logits: [pictures, classes]."""
        if not self._pools_patches:
            return self.layers(self.normalised(pixels))
        # The first two are as in the linear evaluation of DINOv2 (Oquab et al. 2023). It was
        # trained to give a mirror image the same, so only the third tells left from right.
        vit: Any = self.layers
        tokens = vit.forward_features(self.normalised(pixels))
        patches = tokens[:, vit.num_prefix_tokens :]
        moment = (patches * self.across[:, None]).mean(1)
        return vit.head(torch.cat([tokens[:, 0], patches.mean(1), moment], 1))

    def feature_sets(self) -> list[slice]:
        """Return the parts of the head's input that a probe chooses among, the likeliest first."""
        if not self._pools_patches:
            return [slice(None)]
        width = self.layers.get_submodule("head").get_parameter("weight").shape[1] // 3
        return [slice(2 * width), slice(None), slice(2 * width, None)]

    def normalised(self, pixels: Tensor) -> Tensor:
        # Convolutions follow their input's layout. Weights keep theirs, which sharding needs.
        values = pixels.to(self.mean.dtype).contiguous(memory_format=self._layout)
        return (values - 255 * self.mean[:, None, None]) / (255 * self.std[:, None, None])

    def get_classifier(self) -> tuple[nn.Module, ...]:
        """Return the head, under timm's name for this, which `surgery.head_of` looks for."""
        return tuple(surgery.head_of(self.layers))

    @torch.no_grad()
    def _require_fit(self, config: NetworkConfig) -> None:
        areas: list[int] = []
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: areas.append(inputs[0][0, 0].numel()))
            for layer in self.modules()
            if isinstance(layer, nn.BatchNorm2d) and layer not in self._frozen_norms
        ]
        try:
            self.eval()(torch.zeros(1, 3, config.size, config.size))
        except (RuntimeError, AssertionError, ValueError) as error:
            raise _too_small(config, error) from None
        for hook in hooks:
            hook.remove()
        self.needs_two_pictures = 1 in areas
        self.train()


class Views(NamedTuple):
    """Test-time augmentation: what a picture's logits are averaged with.

    Attributes:
        flip: Those of its mirror image.
        shift: Those of two copies, moved a pixel along its diagonal in either direction.
    """

    flip: bool = False
    shift: bool = False

    def of(self, pixels: Tensor) -> list[Tensor]:
        found = [pixels]
        if self.shift:
            padded = nn.functional.pad(pixels, (1, 1, 1, 1), "reflect")
            found += [padded[..., :-2, :-2], padded[..., 2:, 2:]]
        return found + [each.flip(3) for each in found if self.flip]

    def __str__(self) -> str:
        others = ["their mirror images"] * self.flip + ["shifted copies"] * self.shift
        return f"averaged with {' and '.join(others)}" if others else "one view of each"


_ONE_VIEW = Views()


def logits_of(network: nn.Module, pixels: Tensor, views: Views = _ONE_VIEW) -> Tensor:
    """Call any network on pixels as floats, and return its logits in at least 32 bits."""
    first, *others = map(network, views.of(pixels.to(next(network.parameters()).dtype)))
    logits = first.to(torch.promote_types(first.dtype, torch.float32))
    return sum(others, logits) / (1 + len(others)) if others else logits


def _layers(config: NetworkConfig, mean: Tensor, std: Tensor) -> nn.Module:
    if (source := config.source) is not None:
        try:
            return source.build(config.classes)
        except AssertionError as error:
            raise _too_small(config, error) from None
    if config.name == "whitened":
        # Normalising is linear in a patch with a 1 after it.
        scale, shift = (x.double().repeat_interleave(4) for x in (1 / std, -mean / std))
        normalise = torch.cat([scale.diag(), shift[:, None]], 1)
        moments = normalise @ config.patch_moments.double() @ normalise.T
        return Whitened(config.classes, config.widths, config.depth, moments)
    found = re.fullmatch(r"cifar_resnet([0-9]+)", config.name)
    blocks, rest = divmod(int(found[1]) - 2, 6) if found else (0, 0)
    require(
        blocks >= 1 and not rest,
        "--model.network: a CIFAR ResNet has 6n + 2 layers, as in cifar_resnet20.",
    )
    return CifarResNet(config.classes, blocks)


def _too_small(config: NetworkConfig, error: Exception) -> UserError:
    reason = str(error).partition("\n")[0]
    return UserError(f"{config.name} cannot take pictures of --data.size {config.size}: {reason}")
