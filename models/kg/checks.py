"""Refusing settings that are out of range, or that would misread a checkpoint's weights."""

from collections.abc import Mapping
from typing import Any

from leyden.errors import require
from leyden.models.kg.config import NetworkConfig

# Another value of these would give weights of the same sizes another meaning.
_FIXED_BY_TRAINING = ("encoder", "scoring", "attention", "residual", "tanh")


def require_in_range(settings: Mapping[str, Any]) -> None:
    for name in ("top_k", "val_candidates", "max_scores", "max_queries"):
        value = settings[name]
        require(value is None or value >= 1, f"--model.{name} must be at least 1.")
    for name in ("top_evidence", "lr", "table_lr"):
        require(settings[name] >= 0, f"--model.{name} must not be negative.")
    require(
        settings["method"] != "paths" or not settings["log_projector"],
        "--model.log_projector needs entity vectors, and --model.method paths has none.",
    )


def require_as_trained(
    settings: Mapping[str, Any], config: NetworkConfig, saved: Mapping[str, Any]
) -> None:
    for name in _FIXED_BY_TRAINING if saved.get("method") != "paths" else ():
        value = saved.get(name, settings[name])
        needed = f"The checkpoint's weights need --model.{name} {str(value).lower()}."
        require(value == settings[name], needed)
    activation = saved.get("text", {}).get("activation")
    needed = f"The checkpoint's weights need --model.text.activation {activation}."
    require(not config.words or activation in (None, config.text.activation), needed)
