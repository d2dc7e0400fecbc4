"""The parser of a command that builds no model."""

import argparse
from typing import Any, NoReturn

from leyden.cli import usage
from leyden.errors import UserError


class PlainParser(argparse.ArgumentParser):
    """Reports a mistake as the other commands do."""

    def __init__(self, command: str, **options: Any) -> None:
        super().__init__(
            prog=f"{usage.program()} {command}",
            description=usage.COMMANDS[command],
            allow_abbrev=False,
            **options,
        )

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")
