"""A sweep file's `command`, filled in as `wandb agent` fills it in."""

import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leyden.errors import require
from leyden.io import files
from leyden.sweeps.section import Section

_DEFAULT = ["${env}", "${interpreter}", "${program}", "${args}"]
_JSON_MACROS = ("${args_json}", "${args_json_file}")
_PARAMETER_MACROS = (*_JSON_MACROS, "${args}", "${args_no_equals}")
_VARIABLE = re.compile(r"\$\{envvar:([A-Z0-9_]*)\}")
_EXAMPLE = '[leyden, fit, --config, nmt.yaml, --config, "${args_json}"]'


@dataclass(frozen=True)
class Command:
    """What starts a trial.

    Attributes:
        program: The words that start the program, such as `python -m leyden` or a launcher's.
        arguments: The rest, with a macro where the parameters go.
        is_leyden: Whether the program is this one, so that its arguments are those of `fit`.
    """

    program: list[str]
    arguments: list[str]
    is_leyden: bool

    @classmethod
    def read(cls, top: Section) -> "Command":
        words = []
        for word in top.items("command") if "command" in top else _DEFAULT:
            require(
                isinstance(word, str | int | float),
                f"command cannot hold {word!r:.80}; put each argument in quotes.",
            )
            words += _expanded(str(word), top)
        if words and re.match(r"\w+=", words[0]):  # the one use of ${env} that matters
            words.insert(0, "/usr/bin/env")
        at = next((n for n, word in enumerate(words) if word in _PARAMETER_MACROS), 0)
        require(at, f"command must pass the parameters to a program, as in {_EXAMPLE}.")
        named = [n for n, word in enumerate(words[:at]) if _is_leyden(word)]
        for n in named:
            if words[n + 1] == "fit":
                return cls(words[: n + 2], words[n + 2 :], is_leyden=True)
        for n in named:
            require(
                n and words[n - 1].startswith("-") and words[n - 1] != "-m",  # an option's value
                f"command must have fit after {words[n]}, as in {_EXAMPLE}.",
            )
        return cls(words[:1], words[1:], is_leyden=False)

    @property
    def has_launcher(self) -> bool:
        """Whether something other than Python starts the program, as torchrun and srun do."""
        first = Path(self.program[0]).name
        return not (_is_leyden(first) or first.startswith("python"))

    def filled(self, values: dict[str, Any], flags: Sequence[str], folder: Path) -> list[str]:
        """Return the arguments for one trial, whose files go in `folder`."""
        words = list(self.arguments)
        at = next(n for n, word in enumerate(words) if word in _PARAMETER_MACROS)
        # The flags go before the parameters, so that a config among them cannot replace those.
        at -= at > 0 and words[at] in _JSON_MACROS and words[at - 1].startswith("-")
        file = folder / "parameters.json"
        if "${args_json_file}" in words:
            files.write_text(file, json.dumps(values))
        macros = {
            "${args}": [f"--{key}={value}" for key, value in values.items()],
            "${args_no_equals}": [x for k, v in values.items() for x in (f"--{k}", str(v))],
            "${args_json}": [json.dumps(values)],
            "${args_json_file}": [str(file)],
        }
        rest = [part for word in words[at:] for part in macros.get(word, [word])]
        return [*words[:at], *flags, *rest]

    def started_by(self, leyden: Sequence[str]) -> list[str]:
        """Return `program`, with Leyden started as the sweep was: it may not be installed."""
        plain = self.program in (["leyden", "fit"], [sys.executable, "-m", "leyden", "fit"])
        return [*leyden, "fit"] if plain else self.program


def _is_leyden(word: str) -> bool:
    return Path(word).name in ("leyden", "cli.py")


def _expanded(word: str, top: Section) -> list[str]:
    for name in _VARIABLE.findall(word):
        require(name in os.environ, f"command uses the environment variable {name}; set it.")
    word = _VARIABLE.sub(lambda found: os.environ[found[1]], word)
    if word == "${program}":
        return [top.text("program")]
    known = {"${env}": [], "${interpreter}": [sys.executable]}
    require(
        not re.fullmatch(r"\$\{.*\}", word) or word in (*known, *_PARAMETER_MACROS),
        f"command: {word} is not supported. Pass the parameters with --config ${{args_json}}.",
    )
    return known.get(word, [word])
