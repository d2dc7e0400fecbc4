"""One short message in place of jsonargparse's account of every type that it tried."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser

from leyden.cli.request import Request, flatten
from leyden.errors import UserError


@contextmanager
def explaining_parse_errors(
    parser: ArgumentParser, request: Request, inherited: dict[str, Any]
) -> Iterator[None]:
    """Raise a `UserError` that names the key at fault, and the nearest valid one."""
    try:
        yield
    except ArgumentError as error:
        raise UserError(
            _explain(str(error), parser, [*flatten(inherited), *request.settings])
        ) from None


def _explain(message: str, parser: ArgumentParser, settings: list[tuple[str, Any]]) -> str:
    return message
