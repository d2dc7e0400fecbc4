"""The two formats that every task exports to."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from leyden.io import checkpoint

# What only resuming reads. A module adds keys of its own in a `training_keys` attribute.
_RESUME_ONLY_KEYS = ("optimizer_states", "lr_schedulers", "loops", "callbacks", "training_weights")


def _slim(contents: dict[str, Any], model: Any, folder: Path) -> None:
    dropped = {*_RESUME_ONLY_KEYS, *getattr(model, "training_keys", ())}
    kept = {key: value for key, value in contents.items() if key not in dropped}
    checkpoint.write(kept, folder / "model.ckpt")


def _safetensors(contents: dict[str, Any], model: Any, folder: Path) -> None:
    # The format holds each tensor by itself, so tied and channels-last ones are copied.
    named = contents["state_dict"].items()
    weights = {name: x.contiguous().clone() for name, x in named if isinstance(x, Tensor)}
    settings = json.dumps(contents[checkpoint.RECORD]["config"]["model"])
    (folder / "model.safetensors").write_bytes(
        safetensors.torch.save(weights, {"format": "pt", "model": settings})
    )


FORMATS: dict[str, Callable[[dict[str, Any], Any, Path], None]] = {
    "checkpoint": _slim,
    "safetensors": _safetensors,
}
