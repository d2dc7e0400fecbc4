"""Finding a config, and tidying it for the parser."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from leyden import yaml_reader
from leyden.cli import usage
from leyden.errors import UserError, require, suggestion

# Null is a value for these. For anything else at the top it is a section with no lines left.
_NULLABLE = ("optimizer", "lr_scheduler", "init_from", "ckpt_path", "run_dir", "output")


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
        tidy = _tidied(written, command, name)
        settings = flatten(tidy)
        for key, count in Counter(key for key, _ in settings).items():
            require(count == 1, f"{name} sets {key} twice; keep one of them.")
        # A path lets the parser find further files named relative to this one. But it reads in
        # the locale's encoding, and cannot read a pipe a second time.
        as_it_is = (
            path and tidy and tidy == written and path.is_file() and path.read_bytes().isascii()
        )
        return cls(settings, f"--config={path}" if as_it_is else argument(tidy), _recipe(path))


def argument(config: dict[str, Any]) -> str:
    """Return an argument that gives a config to the parser."""
    return f"--config={yaml_reader.dump(config, inline=True)}"


def find(name: str) -> Path:
    """Look in the working folder, then among the packaged recipes."""
    for folder in (Path(), usage.RECIPES):
        for path in (folder / Path(name).expanduser(), folder / f"{name}.yaml"):
            if path.exists() and not path.is_dir():
                return path
    recipes = usage.recipes()
    fault = "is a folder" if Path(name).is_dir() else "is not in this folder"
    raise UserError(
        f"--config {name} {fault}, and is not a recipe ({', '.join(recipes)})."
        + suggestion(name, recipes)
    )


def flatten(config: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """Return a config's values under dotted keys, without `init_args`."""
    pairs: list[tuple[str, Any]] = []
    for key, value in config.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and value:
            pairs += flatten(value, f"{name}.")
        else:
            pairs.append((name.replace(".init_args.", "."), value))
    return pairs


def parse_value(text: str) -> Any:
    """Return an argument as YAML, or as it is if it is not YAML."""
    try:
        return yaml_reader.parse(text) if text else text
    except yaml.YAMLError:
        return text


def _tidied(config: dict[str, Any], command: str, name: str) -> dict[str, Any]:
    own = config.get(command) or {}  # LightningCLI allows a section per command
    require(isinstance(own, dict), f"{name}: {command} should hold `key: value` settings.")
    shared = {key: value for key, value in config.items() if key not in usage.COMMANDS}
    for key in own:
        require(key not in shared, f"{name} has {key} both in and outside {command}; keep one.")
    tidy = {}
    for key, value in (shared | own).items():
        if isinstance(value, dict) and "init_args" in value:
            known = ("class_path", "init_args", "dict_kwargs", "prior_init_args")
            for stray in value.keys() - known:
                raise UserError(f"{name}: {key}.{stray} belongs under {key}.init_args.")
            value = {k: v for k, v in value.items() if v is not None} or None
        if value is not None or key in _NULLABLE:
            tidy[key] = value
    return tidy


def _recipe(path: Path | None) -> str | None:
    if path is not None and path.is_relative_to(usage.RECIPES):
        return path.relative_to(usage.RECIPES).with_suffix("").as_posix()
    return path.stem if path else None
