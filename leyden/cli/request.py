"""What the user typed, read before the parser so that a checkpoint's settings can go first."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from leyden import yaml_reader
from leyden.cli import usage
from leyden.errors import UserError, require, suggestion

_CLASS_NAME = re.compile(r"([A-Za-z_]\w*)(\.\w+)*\.[A-Z]\w*")


@dataclass(frozen=True)
class Request:
    """A command, its configs and its flags.

    Attributes:
        recipe: The first config's name, without its ending.
        configs: Arguments that hand each config to the parser.
        settings: `(key, value)` from the configs and then the flags, with keys as in `data.root`.
    """

    command: str
    recipe: str | None
    configs: list[str]
    flags: list[str]
    settings: list[tuple[str, Any]]

    @classmethod
    def read(cls, command: str, arguments: list[str]) -> "Request":
        names, flags = _separate_configs(arguments)
        configs, settings = [], []
        for name in names:
            path = None if name.lstrip().startswith("{") else find_config(name)
            config = yaml_reader.read_mapping(path) if path else _value(name)
            require(isinstance(config, dict), f"--config {name} is neither a file nor a mapping.")
            if any(key in usage.COMMANDS for key in config):  # a section per command
                config, path = config.get(command) or {}, None
            # A path lets the parser find further files named relative to this one.
            configs.append(f"--config={path if path and _is_plain(path) else json.dumps(config)}")
            settings += flatten(config)
        for flag, following in zip(flags, [*flags[1:], ""], strict=False):
            if flag.startswith("--"):
                key, equals, text = flag[2:].partition("=")
                text = text if equals else following
                settings += flatten({key: _value(text) if text[:1] in "{[" else text})
        return cls(command, _recipe(names), configs, flags, settings)

    def get(self, key: str) -> Any:
        """Return the last value given for a key, or None."""
        value = dict(self.settings).get(key)
        return None if value == "null" else value

    def path(self, key: str) -> Path | None:
        value = self.get(key)
        require(not str(value).startswith("--") and value != "", f"--{key} needs a path.")
        return None if value is None else Path(str(value)).expanduser()

    @property
    def only_asks(self) -> bool:
        """Whether the parser will print help or the config, and do nothing."""
        pattern = r"-h|--([\w.]+\.)?help(=.*)?|--print_config(=.*)?"
        return any(re.fullmatch(pattern, flag) for flag in self.flags)

    def allowed_imports(self) -> list[str]:
        """Return the packages that the user allowed, or whose classes the user named."""
        allowed = []
        for key, value in self.settings:
            if key in ("input", "output", "run_dir"):
                continue
            if key.rstrip("+") == "allow_import":
                allowed += value if isinstance(value, list) else [value] if value else []
            else:
                allowed += _packages(key, value)
        return [str(module) for module in allowed]


def find_config(name: str) -> Path:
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


def _separate_configs(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Configs are moved to the front, so that a flag beats them wherever it stands."""
    names, flags, rest = [], [], iter(arguments)
    for argument in rest:
        option, equals, name = argument.partition("=")
        if option in ("-c", "--config"):
            names.append(name if equals else next(rest, ""))
            require(names[-1], "--config needs the name of a file or a recipe.")
        else:
            flags.append(argument)
    return names, flags


def _recipe(names: list[str]) -> str | None:
    if not names or names[0].lstrip().startswith("{"):
        return None
    path = find_config(names[0])
    packaged = path.is_relative_to(usage.RECIPES)
    return path.relative_to(usage.RECIPES).with_suffix("").as_posix() if packaged else path.stem


def _is_plain(path: Path) -> bool:
    """Whether the parser, which reads in the locale's encoding, would see the same text."""
    return path.is_file() and path.read_bytes().isascii()


def _value(text: str) -> Any:
    try:
        return yaml_reader.parse(text) if text else text
    except yaml.YAMLError:
        return text


def _packages(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            for pair in flatten(item) if isinstance(item, dict) else [(key, item)]:
                yield from _packages(*pair)
    elif isinstance(value, str) and "." in value:
        package = value.partition(".")[0]
        names_class = key.endswith("class_path") or (
            _CLASS_NAME.fullmatch(value) and not Path(value).exists()
        )
        if names_class and package.isidentifier():
            yield package
