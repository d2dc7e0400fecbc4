"""The commands and recipes that there are."""

import sys
from collections.abc import Iterable
from pathlib import Path

from leyden import configs
from leyden.errors import UserError, suggestion

COMMANDS = {
    "fit": "Train. The same command with the same --run_dir resumes.",
    "validate": "Score a checkpoint on the validation data.",
    "test": "Score a checkpoint on the test data, with intervals. --run_dir records them.",
    "predict": "Run a checkpoint on raw input.",
    "check": "Read every split, and report sizes, coverage and problems.",
    "export": "Write a checkpoint's model for use elsewhere.",
    "sweep": "Run a W&B sweep file here, with no server.",
    "report": "Write an HTML page or a table for one run, or compare several.",
}
# These build no model, so each has a small parser of its own in the module of its name.
COMMANDS_WITHOUT_MODEL = ("sweep", "report")
RECIPES = Path(configs.__file__).parent
SWEEPS = RECIPES / "sweeps"


def program() -> str:
    """Return the program as the user typed it."""
    script = Path(sys.argv[0])
    if script.name == "cli.py":
        return f"python {script}"
    return "python -m leyden" if script.parts[-2:] == ("leyden", "__main__.py") else "leyden"


def recipes() -> dict[str, str]:
    """Return each packaged recipe's name and first comment."""
    return _described(path for path in RECIPES.rglob("*.yaml") if not path.is_relative_to(SWEEPS))


def sweeps() -> dict[str, str]:
    """Return each packaged sweep file's name and first comment."""
    return _described(SWEEPS.glob("*.yaml"))


def _described(paths: Iterable[Path]) -> dict[str, str]:
    return {
        path.relative_to(RECIPES).as_posix(): path.read_text("utf-8")
        .partition("\n")[0]
        .lstrip("# ")
        for path in sorted(paths, key=lambda path: (len(path.parts), path))
    }


def overview() -> str:
    """Return the top-level help."""
    return "\n".join(
        [
            f"usage: {program()} COMMAND [--config RECIPE] [--section.option VALUE ...]",
            "\nCommands:",
            *(f"  {name:<10}{what}" for name, what in COMMANDS.items()),
            "\nRecipes:",
            *_listed(recipes()),
            "\nSweeps, for sweep --config:",
            *_listed(sweeps()),
            f"\nStart with:  {program()} fit --config nmt.yaml",
            f"All options: {program()} fit --help, and fit --model.help Translator",
        ]
    )


def _listed(described: dict[str, str]) -> list[str]:
    width = max(map(len, described), default=0)
    return [f"  {name:<{width}}  {what}" for name, what in described.items()]


def split_command(arguments: list[str]) -> tuple[str, list[str]]:
    """Return the command and the rest. As in LightningCLI, configs may precede the command."""
    at = 0
    while at < len(arguments) and arguments[at].partition("=")[0] in ("-c", "--config"):
        at += 1 if "=" in arguments[at] else 2
    word = arguments[at] if at < len(arguments) else ""
    if word not in COMMANDS:
        raise UserError(
            f"Start with a command, one of {', '.join(COMMANDS)}." + suggestion(word, COMMANDS)
        )
    return word, arguments[:at] + arguments[at + 1 :]
