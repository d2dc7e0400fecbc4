"""Finding and changing the parts of a network that is known only as a tree of modules."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeGuard

from torch import nn

from leyden.errors import require, suggestion

BODY = "body"


def head_of(network: nn.Module) -> list[nn.Module]:
    """Return the layers that give the logits: as timm names them, or else the last one."""
    if hasattr(network, "get_classifier"):
        found = network.get_classifier()  # type: ignore[operator]
        return list(found) if isinstance(found, tuple) else [found]
    layers = [each for each in network.modules() if isinstance(each, nn.Linear | nn.Conv2d)]
    return [*layers[-1:]]


def is_vit(network: nn.Module) -> TypeGuard[Any]:
    """Whether it is timm's plain vision transformer, without importing timm to ask."""
    kind = type(network)
    return (kind.__module__, kind.__name__) == (
        "timm.models.vision_transformer",
        "VisionTransformer",
    )


def widen_head(network: nn.Module) -> None:
    """Give a transformer's head room for two summaries of the patches beside the class token."""
    require(
        is_vit(network) and network.global_pool == "token",
        "--model.pool_patches needs one of timm's plain vision transformers with a class token.",
    )
    old = network.get_submodule("head")
    assert isinstance(old, nn.Linear)
    network.head = nn.Linear(3 * old.in_features, old.out_features)


def shrink_stem(network: nn.Module) -> str:
    """Keep a small picture whole through the first layers. Returns the first layer's name."""
    layers = [(name, x) for name, x in network.named_modules() if not list(x.children())]
    filters = [(at, *x) for at, x in enumerate(layers) if isinstance(x[1], nn.Conv2d)]
    require(
        filters and filters[0][2].kernel_size != filters[0][2].stride != (1, 1),
        "--model.small_stem needs a network whose first convolution strides over overlapping "
        "windows, as a ResNet's does.",
    )
    start, name, old = filters[0]
    new = nn.Conv2d(3, old.out_channels, 3, padding=1, bias=old.bias is not None)
    network.set_submodule(name, new)
    for place, layer in layers[start : start + 10]:  # a deep stem has three convolutions
        if isinstance(layer, nn.MaxPool2d):
            network.set_submodule(place, nn.Identity())
            break
    return name


def use_xavier(network: nn.Module) -> None:
    """Draw every trainable convolution and matrix afresh, Xavier-uniform, with no bias."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.weight.requires_grad:
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def freeze(network: nn.Module, names: Sequence[str], new_stem: str | None) -> list[nn.Module]:
    """Stop some layers from training, and return their normalising ones."""
    layers, frozen = dict(network.named_modules()), list[nn.Module]()
    for name in names:
        if name == BODY:
            head = {part for each in head_of(network) for part in each.modules()}
            frozen += [x for place, x in layers.items() if x not in head and place != new_stem]
            continue
        require(
            name and name in layers,
            f"--model.freeze: the network has no layer {name!r}.{suggestion(name, layers)} Give "
            f"{BODY}, or among its layers: {', '.join(dict(network.named_children()))}.",
        )
        frozen += layers[name].modules()
    for layer in frozen:
        for weights in layer.parameters(recurse=False):
            weights.requires_grad_(False)
    require(
        any(weights.requires_grad for weights in network.parameters()),
        "--model.freeze leaves nothing to train.",
    )
    return [layer for layer in frozen if getattr(layer, "track_running_stats", False)]


def blocks_of(network: nn.Module) -> Iterator[nn.Module]:
    """Yield the composite members of the outermost sequences, which are always called whole."""
    for child in network.children():
        listed = isinstance(network, nn.Sequential | nn.ModuleList)
        if listed and not isinstance(child, nn.Sequential | nn.ModuleList):
            if list(child.children()) and any(x.numel() for x in child.parameters()):
                yield child
        else:
            yield from blocks_of(child)
