"""The commands and recipes that there are."""

import sys
from pathlib import Path

from leyden import configs
from leyden.errors import UserError, suggestion

COMMANDS = {
    "fit": "Train. The same command with the same --run_dir resumes.",
    "validate": "Score a checkpoint on the validation data.",
    "test": "Score a checkpoint on the test data.",
    "predict": "Run a checkpoint on raw input.",
    "check": "Read every split, and report sizes, coverage and problems.",
    "export": "Write a checkpoint's model for use elsewhere.",
}
RECIPES = Path(configs.__file__).parent


def program() -> str:
    """Return the program as the user typed it."""
    script = Path(sys.argv[0])
    if script.name == "cli.py":
        return f"python {script}"
    return "python -m leyden" if script.parts[-2:] == ("leyden", "__main__.py") else "leyden"


def recipes() -> dict[str, str]:
    """Return each packaged recipe's name and first comment."""
    return {
        path.relative_to(RECIPES).as_posix(): path.read_text("utf-8")
        .partition("\n")[0]
        .lstrip("# ")
        for path in sorted(RECIPES.rglob("*.yaml"), key=lambda path: (len(path.parts), path))
    }


def overview() -> str:
    """Return the top-level help."""
    return "\n".join(
        [
            f"usage: {program()} COMMAND [--config RECIPE] [--section.option VALUE ...]",
            "\nCommands:",
            *(f"  {name:<10}{what}" for name, what in COMMANDS.items()),
            "\nRecipes:",
            *(f"  {name:<20}{what}" for name, what in recipes().items()),
            f"\nStart with:  {program()} fit --config nmt.yaml",
            f"All options: {program()} fit --help, and fit --model.help Translator",
        ]
    )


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
