"""Refusing settings, data and checkpoints that do not suit a classifier."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import nn

from leyden.errors import require
from leyden.models.image.network import Network
from leyden.optim.spec import OptimizerSpec
from leyden.tasks.image.batches import label_separator
from leyden.tasks.image.pictures import Framing


def require_valid(given: Mapping[str, Any], spec: OptimizerSpec) -> None:
    """Check the settings that `NetworkConfig` and `ScheduleConfig` do not."""
    require(given["top_k"] >= 1, "--model.top_k must be at least 1.")
    require(0 <= given["label_smoothing"] < 1, "--model.label_smoothing must be from 0 to below 1.")
    for name in ("lr", "filter_lr", "head_lr"):
        require((given[name] or 0) >= 0, f"--model.{name} must not be negative.")
    penalty = given["probe_penalty"]
    require(
        penalty is None or (0 < penalty < math.inf and given["linear_probe"]),
        "--model.probe_penalty must be above 0, and needs --model.linear_probe true.",
    )
    require(
        not (given["balance"] and label_separator(given["vocabs"])),
        "--model.balance is for one class a picture. With several labels, each has a threshold "
        "instead: give --model.balance false.",
    )
    require(
        not spec.keeps_own_rate
        or not any(given[name] for name in ("filter_lr", "head_lr", "milestones", "scale_lr")),
        f"--model.optimizer {given['optimizer']} sets one rate by itself. Leave out "
        "--model.filter_lr, head_lr, milestones and scale_lr.",
    )


def require_same_framing(model: Framing, data: Framing) -> None:
    require(
        replace(data, max_pixels=model.max_pixels, value_range=model.value_range) == model,
        f"Give the data the model's size, {model.size}, crop, {model.crop}, and interpolation, "
        f"{model.interpolation}.",
    )


def require_same_network(given: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    """Compare the settings that the shapes of a checkpoint's weights need not give away."""
    for name in ("network", "small_stem", "pool_patches", "mean", "std"):
        # As text, since a sequence may come back as a list or as a tuple.
        needed = json.dumps(saved.get(name, given[name]))
        require(
            needed == json.dumps(given[name]),
            f"The checkpoint's weights need --model.{name} {needed}.",
        )


def require_batch_statistics(network: nn.Module, pictures_at_once: float) -> None:
    """Explain what torch would refuse with a traceback."""
    require(
        pictures_at_once > 1 or not (isinstance(network, Network) and network.needs_two_pictures),
        "At this --data.size, batch norm needs two pictures at once. Raise --data.batch_size.",
    )
