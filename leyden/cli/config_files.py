"""Finding a config, and tidying it for the parser."""

import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from leyden.cli import usage
from leyden.config import yaml_reader
from leyden.config.setting_names import flatten
from leyden.errors import UserError, require, suggestion

# Null is a value for these. Anything else at the top is a section, which cannot be null.
_NULLABLE = (
    "optimizer",
    "lr_scheduler",
    "init_from",
    "ckpt_path",
    "run_dir",
    "seeds",
    "output",
    "sizing",
)
_CLASS_KEYS = ("class_path", "init_args", "dict_kwargs", "prior_init_args")


class Config(NamedTuple):
    """One `--config`: its settings, the argument that gives them to the parser, and its name."""

    settings: list[tuple[str, Any]]
    argument: str
    recipe: str | None

    @classmethod
    def read(cls, name: str, command: str) -> "Config":
        path = None if name.lstrip().startswith("{") else find(name)
        written = yaml_reader.read_mapping(path) if path else parse_value(name)
        require(isinstance(written, dict), f"--config {name} is neither a file nor a mapping.")
        require(
            not _is_sweep(written),
            f"{name} is a sweep file, not a recipe. Run it with: {usage.program()} sweep --config "
            f"{shlex.quote(name)}",
        )
        tidy = _normalised(written, command, name)
        settings = flatten(tidy)
        for key, count in Counter(key for key, _ in settings).items():
            require(count == 1, f"{name} sets {key} twice; keep one of them.")
        # A path lets the parser find further files named relative to this one. But it reads in
        # the locale's encoding, and cannot read a pipe a second time.
        pass_path = (
            path and tidy and tidy == written and path.is_file() and path.read_bytes().isascii()
        )
        return cls(settings, f"--config={path}" if pass_path else argument(tidy), _recipe(path))


def argument(config: dict[str, Any]) -> str:
    """Return an argument that gives a config to the parser."""
    return f"--config={yaml_reader.dump(config, inline=True)}"


def dotted_argument(settings: dict[str, Any]) -> str:
    """Return an argument that gives the parser settings which are named as their flags are."""
    return argument(_nest_dotted_keys(settings, "The sizing rule"))


def find(name: str) -> Path:
    """Look in the working folder, then among the packaged recipes."""
    return _find(name, "a recipe", usage.recipes)


def find_sweep(name: str) -> Path:
    """Look for a sweep file in the same places."""
    path = _find(name, "a packaged sweep", usage.sweeps)
    require(path.is_file(), f"--config {name} must be a file, since the sweep keeps a copy of it.")
    written = yaml_reader.read_mapping(path)
    require(
        _is_sweep(written) or not written.keys() & {"model", "data", "trainer"},
        f"{name} is a recipe, not a sweep file. The first --config names the sweep."
        + suggestion(f"sweeps/{name}", usage.sweeps()),
    )
    return path


def _is_sweep(config: dict[str, Any]) -> bool:
    return "parameters" in config and ("method" in config or "metric" in config)


def _find(name: str, kind: str, packaged: Callable[[], dict[str, str]]) -> Path:
    for folder in (Path(), usage.RECIPES):
        for path in (folder / Path(name).expanduser(), folder / f"{name}.yaml"):
            if path.exists() and not path.is_dir():
                return path
    fault = "is a folder" if Path(name).is_dir() else "is not in this folder"
    raise UserError(
        f"--config {name} {fault}, and is not {kind}."
        + (suggestion(name, packaged()) or f" `{usage.program()} --help` lists them.")
    )


def parse_value(text: str) -> Any:
    """Return an argument as YAML, or as it is if it is not YAML."""
    try:
        return yaml_reader.parse(text) if text else text
    except yaml.YAMLError:
        return text


def _normalised(config: dict[str, Any], command: str, name: str) -> dict[str, Any]:
    own = config.get(command) or {}  # LightningCLI allows a section per command
    require(isinstance(own, dict), f"{name}: {command} should hold `key: value` settings.")
    shared = {key: value for key, value in config.items() if key not in usage.COMMANDS}
    for key in own:
        require(key not in shared, f"{name} has {key} both in and outside {command}; keep one.")
    tidy = {}
    for key, value in _nest_dotted_keys(shared | own, name).items():
        if isinstance(value, dict) and "init_args" in value:
            for stray in value.keys() - _CLASS_KEYS:
                raise UserError(f"{name}: {key}.{stray} belongs under {key}.init_args.")
            value = {k: v for k, v in value.items() if v is not None} or None
        if value is not None or key in _NULLABLE or "." in str(key):
            tidy[key] = value
    return tidy


def _nest_dotted_keys(config: dict[str, Any], name: str) -> dict[str, Any]:
    """Nest the dotted keys of the model and the data, which is how a sweep gives them.

    Left dotted, jsonargparse loses nulls, and any nested settings that stand beside them.
    """
    config = dict(config)
    for section in ("model", "data"):
        written = config.get(section) or {}
        if not isinstance(written, dict):
            continue
        dotted = [key for key in config if str(key).startswith(f"{section}.")]
        pairs = [*written.items(), *((key.partition(".")[2], config[key]) for key in dotted)]
        if isinstance(arguments := written.get("init_args"), dict):
            pairs = [pair for pair in pairs if pair[1] is not arguments] + list(arguments.items())
        if not dotted and not any("." in str(key) for key, _ in pairs):
            continue
        nested: dict[str, Any] = {}
        for key, value in pairs:
            keys = str(key).split(".")
            for part in reversed(keys if keys[0] in _CLASS_KEYS else ["init_args", *keys]):
                value = {part: value}
            nested = _merged(nested, value, f"{name} sets {section}.{key} twice; keep one of them.")
        config = {key: x for key, x in config.items() if key not in dotted} | {section: nested}
    return config


def _merged(first: Any, second: Any, clash: str) -> dict[str, Any]:
    require(isinstance(first, dict) and isinstance(second, dict), clash)
    shared = {key: _merged(first[key], second[key], clash) for key in first.keys() & second.keys()}
    return {**first, **second, **shared}


def _recipe(path: Path | None) -> str | None:
    if path is not None and path.is_relative_to(usage.RECIPES):
        return path.relative_to(usage.RECIPES).with_suffix("").as_posix()
    return path.stem if path else None
