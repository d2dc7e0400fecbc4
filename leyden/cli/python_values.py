"""Python's configs and settings, restated as the arguments of the command."""

import inspect
import json
import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, is_dataclass
from datetime import timedelta
from enum import Enum
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from leyden.errors import UserError, require


def config_arguments(config: Any) -> list[str]:
    """Return a `--config` for a recipe's name, a path or a mapping, or for each in a list."""
    if isinstance(config, list | tuple):
        return [argument for each in config for argument in config_arguments(each)]
    if isinstance(config, Mapping):
        return [f"--config={_as_json(_plain(config, 'config'))}"]
    require(
        isinstance(config, str | os.PathLike),
        f"The config cannot be {config!r}; give a recipe's name, a path or a mapping.",
    )
    return [f"--config={os.fspath(config)}"]


def flags(settings: Mapping[str, Any] | None) -> list[str]:
    """Return a flag for each setting."""
    settings = {} if settings is None else settings
    require(
        isinstance(settings, Mapping) and all(isinstance(key, str) for key in settings),
        'The settings must be a mapping with dotted keys, such as {"trainer.max_steps": 500}.',
    )
    # The parser must meet a class before the settings of that class.
    keys = sorted(settings, key=lambda key: key.removesuffix(".class_path").count("."))
    return [_flag(key, _plain(settings[key], key)) for key in keys]


def _flag(key: str, value: Any) -> str:
    only_prints = key.rpartition(".")[2] in ("help", "print_config")
    require(key and "=" not in key and not only_prints, f"There is no setting {key}.")
    if value == "None":  # which in a flag means null
        return f"--config={_as_json({key: value})}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"--{key}={str(value).replace('inf', '.inf').replace('nan', '.nan')}"
    return f"--{key}={value if isinstance(value, str) else _as_json(value)}"


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _plain(value: Any, key: str) -> Any:
    """Return a value as a config would hold it, since the run must be repeatable from one."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, np.floating):
        return float(str(value))  # `item` would turn a float32's 0.1 into 0.10000000149
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray | Tensor):
        array = value.numpy(force=True) if isinstance(value, Tensor) else value
        return _plain(list(array) if array.ndim else array[()], key)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, os.PathLike):
        return str(Path(value).expanduser().absolute())
    if isinstance(value, timedelta):
        return {"seconds": round(value.total_seconds())}
    if inspect.isclass(value) or inspect.isroutine(value):
        return _import_path(value, key)
    if is_dataclass(value):
        return _plain(asdict(value), key)  # type: ignore[arg-type]
    if isinstance(value, Mapping):
        return {str(name): _plain(item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, Sequence):
        return [_plain(item, key) for item in value]
    raise UserError(
        f"{key} cannot be a {type(value).__name__} object, which config.yaml could not hold. Give "
        'plain values, a class, or {"class_path": TheClass, "init_args": {...}}.'
    )


def _import_path(value: Any, key: str) -> str:
    path = f"{value.__module__}.{value.__qualname__}"
    module = sys.modules.get(value.__module__)
    found = reduce(lambda at, name: getattr(at, name, None), value.__qualname__.split("."), module)
    require(
        found is value,
        f"{key}: a run finds its classes by name, and {path} does not lead to this one. Define it "
        "at the top level of a module, script or notebook.",
    )
    return path
