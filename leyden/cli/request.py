"""What the user typed, read before the parser so that a checkpoint's settings can go first."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leyden.cli import config_files
from leyden.cli.config_files import parse_value
from leyden.config.setting_names import flatten, setting
from leyden.config.sizing import LENGTHS
from leyden.errors import require

_DATA_FILES = re.compile(r"data\.(\w+_files?)\b")
# Other flags name files and W&B runs, which could be called None.
_SETTING = re.compile(
    r"--(model|data|trainer|checkpoint|early_stopping|averaging|lambdas|optimizer|lr_scheduler)"
    r"(\.[^=]+)?"
)
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+")


@dataclass(frozen=True)
class Request:
    """A command, its configs and its flags.

    Attributes:
        arguments: As they were typed, for another process.
        recipe: The first config's name, without its ending.
        configs: Arguments that hand each config to the parser.
        settings: `(key, value)` from the configs and then the flags, with keys as in `data.root`.
        length: `trainer.max_steps` or `max_epochs`, if the last word on the run's length gives
            one and is silent on the other.
        allowed: All that may be imported, if some of the configs are not the user's own.
    """

    command: str
    arguments: list[str]
    recipe: str | None
    configs: list[str]
    flags: list[str]
    settings: list[tuple[str, Any]]
    length: str | None = None
    allowed: list[str] | None = None

    @classmethod
    def read(cls, command: str, arguments: list[str]) -> "Request":
        names, flags = _separate_configs(arguments)
        flags = _nones_as_nulls(flags)
        read = [config_files.Config.read(name, command) for name in names]
        typed = []
        for flag, following in zip(flags, [*flags[1:], ""], strict=False):
            if flag.startswith("--"):
                key, equals, text = flag[2:].partition("=")
                text = text if equals else following
                typed += flatten({key: parse_value(text) if text[:1] in "{[" else text})
        configs: list[str] = []
        settings: list[tuple[str, Any]] = []
        for config in read:
            configs += [*_clear_replaced_files(settings, config.settings), config.argument]
            settings += config.settings
        configs += _clear_replaced_files(settings, typed)
        recipe = read[0].recipe if read else None
        length = _last_length([*(config.settings for config in read), typed])
        flags = _nested_nulls_as_configs(flags)
        return cls(command, list(arguments), recipe, configs, flags, settings + typed, length)

    def given(self, **settings: object) -> "Request":
        """Return the request with further flags, without reading its configs again."""
        flags = [f"--{key}={value}" for key, value in settings.items()]
        return replace(
            self,
            arguments=self.arguments + flags,
            flags=self.flags + flags,
            settings=self.settings + [(key, str(value)) for key, value in settings.items()],
        )

    def get(self, key: str) -> Any:
        """Return the last value given for a key, or None."""
        value = dict(self.settings).get(key)
        return None if value == "null" else value

    def path(self, key: str) -> Path | None:
        value = self.get(key)
        require(not str(value).startswith("--") and value != "", f"--{key} needs a path.")
        return None if value is None else Path(str(value)).expanduser()

    @property
    def printing_flags(self) -> list[str]:
        """Those that ask for the config to be printed."""
        return [flag for flag in self.flags if flag.partition("=")[0] == "--print_config"]

    @property
    def only_prints(self) -> bool:
        """Whether the parser will print help or the config, and do nothing."""
        pattern = r"-h|--([\w.]+\.)?help(=.*)?|--print_config(=.*)?"
        return any(re.fullmatch(pattern, flag) for flag in self.flags)

    @property
    def may_abbreviate_a_class(self) -> bool:
        """Whether the model or the data may be named without its module, as in `TripleData`."""
        keys = ("model", "data", "model.class_path", "data.class_path")
        named = (str(value) for key, value in self.settings if key in keys)
        return any(not _DOTTED_NAME.fullmatch(name) or Path(name).exists() for name in named)

    def allowed_imports(self) -> list[str]:
        """Return the packages that the user allowed, or named a class or function of."""
        if self.allowed is not None:
            return list(self.allowed)
        allowed = []
        for key, value in self.settings:
            if key in ("input", "output", "run_dir") or key.startswith("wandb."):
                continue
            if key.rstrip("+") == "allow_import":
                allowed += value if isinstance(value, list) else [value] if value else []
            else:
                allowed += _packages(key, value)
        return [str(module) for module in allowed]


def _last_length(layers: list[list[tuple[str, Any]]]) -> str | None:
    for layer in reversed(layers):
        if given := {key: value for key, value in layer if key in LENGTHS}:
            (key, value), *others = given.items()
            return None if others or str(value) in ("-1", "null", "None") else key
    return None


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


def _nones_as_nulls(flags: list[str]) -> list[str]:
    """`wandb agent` writes values as Python prints them, so its null is `None`."""
    restated = []
    for before, flag in zip(["", *flags], flags, strict=False):
        option, equals, text = flag.partition("=")
        if equals and _SETTING.fullmatch(option) and "None" in text:
            flag = f"{option}={_as_json(text)}"
        elif _SETTING.fullmatch(before) and "None" in flag:
            flag = _as_json(flag)
        restated.append(flag)
    return restated


def _as_json(text: str) -> str:
    try:
        value = ast.literal_eval(text)
        return json.dumps(value) if isinstance(value, list | dict | None) else text
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def _nested_nulls_as_configs(flags: list[str]) -> list[str]:
    """Restate a null inside a group as a config. In a flag, jsonargparse makes it `"None"`."""
    kept, rest = [], list(flags)
    while rest:
        option, equals, text = rest[0].partition("=")
        used = 1 if equals else 2
        text = text if equals else "".join(rest[1:2])
        section, *keys = setting(option.removeprefix("--")).split(".")
        value: Any = parse_value(text) if text == "null" or text.startswith("{") else text
        for key in reversed(keys):
            value = {key: value}
        is_group = keys and keys[0] not in ("init_args", "dict_kwargs")
        of_class = option.startswith("--") and section in ("model", "data") and is_group
        if of_class and any("." in key and x is None for key, x in flatten(value)):
            kept.append(config_files.argument({section: {"init_args": value}}))
            del rest[:used]
        else:
            kept.append(rest.pop(0))
    return kept


def _clear_replaced_files(
    earlier: list[tuple[str, Any]], layer: list[tuple[str, Any]]
) -> list[str]:
    """A new `data.root` replaces the files that earlier configs named one by one."""
    named = {m[1] for key, value in earlier if value and (m := _DATA_FILES.match(key))}
    if not named or dict(layer).get("data.root") in (None, "null"):
        return []
    return [config_files.argument({"data": {"init_args": dict.fromkeys(sorted(named))}})]


def _packages(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            for pair in flatten(item) if isinstance(item, dict) else [(key, item)]:
                yield from _packages(*pair)
    elif isinstance(value, str) and "." in value:
        package = value.partition(".")[0]
        names_class = key.endswith("class_path") or (
            _DOTTED_NAME.fullmatch(value) and not Path(value).exists()
        )
        if names_class and package.isidentifier():
            yield package
