"""The two formats that every task exports to."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import safetensors.torch
from torch import Tensor

from leyden.io import checkpoint, inheritance
from leyden.io.migrations import PINNED

# What only resuming reads. A module adds keys of its own in a `training_keys` attribute.
_RESUME_ONLY_KEYS = ("optimizer_states", "lr_schedulers", "loops", "callbacks", "training_weights")
_SHARED_RECORD = ("format_version", "version", "config", "vocabs", "checksums", "held_out", PINNED)
_HYPER_PARAMETERS = {"hyper_parameters": "model", "datamodule_hyper_parameters": "data"}
_SPLITS = re.compile(r"data\.(root|(train|val|test|mono)_files?)\b")


def anonymise(contents: dict[str, Any], path_settings: Collection[str]) -> list[str]:
    """Take every path and account out of a checkpoint, in place. Return the paths' settings.

    Args:
        path_settings: The settings whose type is a path, named as their flags are.
    """
    record = {k: v for k, v in contents[checkpoint.RECORD].items() if k in _SHARED_RECORD}
    removed: dict[str, None] = {}

    def without_paths(settings: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        kept = {}
        for key, value in settings.items():
            name = f"{prefix}{key}".replace(".init_args.", ".")
            if isinstance(value, Mapping) and value:
                if inner := without_paths(value, f"{name}."):
                    kept[key] = inner
            elif name in path_settings or _holds_path(value):
                removed[name] = None
            else:
                kept[key] = value
        return kept

    record["config"] = config = without_paths(inheritance.for_new_run(record["config"]), "")
    data = config.get("data", {}).get("init_args", {})
    if "dataset" in data and any(map(_SPLITS.match, removed)):
        data["dataset"] = None  # or the recipe's own data would be scored in place of the user's
    for key in _HYPER_PARAMETERS.keys() & contents.keys():
        settings = dict(contents[key])
        vocabs = {"vocabs": settings.pop("vocabs")} if "vocabs" in settings else {}
        settings = inheritance.without_destinations(settings)
        contents[key] = without_paths(settings, f"{_HYPER_PARAMETERS[key]}.") | vocabs
    contents[checkpoint.RECORD] = record
    return list(removed)


def _holds_path(value: Any) -> bool:
    """Whether a setting of another type has a path. A name such as `/film/genre` is none."""
    if isinstance(value, list | tuple | Mapping):
        return any(map(_holds_path, value.values() if isinstance(value, Mapping) else value))
    if not isinstance(value, str):
        return False
    top = re.match(r"(?:[\w-]+:/*)?(/[\w.-]+)", value)  # also after `file://` and its like
    here = top is not None and Path(top[1]).exists()
    return here or value.startswith("~/") or PureWindowsPath(value).is_absolute()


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
