"""The flags that a sweep hands to every trial's `fit`."""

from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from leyden.config import yaml_reader
from leyden.config.setting_names import RUNTIME_SETTINGS, flatten, setting
from leyden.errors import require
from leyden.io.passwords import without_passwords
from leyden.sweeps.space import Space

_RESERVED = {
    "run_dir": "each trial gets a folder of its own",
    "ckpt_path": "every trial would resume the same run; use --init_from to fine-tune",
    "seeds": "a trial is one run; sweep seed_everything, or train the best with --seeds",
    "print_config": "no trial would train",
}


def joined(arguments: Sequence[str]) -> list[str]:
    """Return arguments with each `--key value` as `--key=value`."""
    flags: list[str] = []
    for argument in arguments:
        waits = flags and flags[-1].startswith("--") and "=" not in flags[-1]
        if waits and not argument.startswith("--"):
            flags[-1] += f"={argument}"
        else:
            flags.append(argument)
    return flags


def defining(flags: Sequence[str]) -> list[str]:
    """Return the joined flags that decide what the trials are, in an order that can be compared."""
    kept = [
        flag
        for flag in flags
        if not f"{_key(flag)}.".startswith(tuple(f"{x}." for x in RUNTIME_SETTINGS))
    ]
    return sorted(kept, key=_key)


def resumed(given: list[str], saved: list[str]) -> list[str]:
    """Return the flags for a sweep that exists. One that restates none keeps those it had."""
    if defining(given):
        return given
    restated = set(map(_key, given))
    return [*(flag for flag in saved if _key(flag) not in restated), *given]


def ranks(flags: Sequence[str]) -> int:
    """Return the number of processes that the joined flags ask for in each trial."""
    devices = {_key(flag): flag.partition("=")[2] for flag in flags}.get("trainer.devices", "")
    return max(1, int(devices)) if devices.isdecimal() else 1


def require_no_conflict(space: Space, flags: Sequence[str]) -> None:
    """Refuse joined flags and parameters that would make the trials all the same."""
    fixed = {key for flag in flags if flag.startswith("--") for key in _settings_of(flag)}
    swept = {setting(parameter.name) for parameter in space.parameters}
    for name, values in space.choices().items():
        swept.update(key for value in values for key in _leaves(name, value))
    for key, reason in _RESERVED.items():
        require(key not in fixed | swept, f"A sweep's trials cannot be given {key}: {reason}.")
    for key in sorted(fixed & swept):
        require(
            key == "config",
            f"{key} is both a flag and one of the sweep's parameters. Leave out one of them.",
        )


def require_no_stray_password(flags: Sequence[str]) -> None:
    """Refuse a mistyped --storage, which would be saved and put on each trial's command line."""
    for flag in flags:
        is_setting = flag.startswith("--") and "." in _key(flag)
        require(
            is_setting or without_passwords(flag) == flag,
            f"{without_passwords(flag)} would give a password to every trial. Did you mean "
            "--storage?",
        )


def _key(flag: str) -> str:
    return setting(flag.partition("=")[0].removeprefix("--"))


def _settings_of(flag: str) -> Iterator[str]:
    text = flag.partition("=")[2]
    try:
        return _leaves(_key(flag), yaml_reader.parse(text) if text.startswith("{") else text)
    except yaml.YAMLError:  # `fit` will say what is wrong with it
        return _leaves(_key(flag), text)


def _leaves(name: str, value: Any) -> Iterator[str]:
    return (key for key, _ in flatten({name: value}))
