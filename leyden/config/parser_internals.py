"""The private parts of jsonargparse that Leyden needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from jsonargparse import ArgumentParser
from jsonargparse._common import parsing_settings
from jsonargparse._util import import_object

# Unlike `importlib`, `import_object` obeys the limits that `trust` sets.
__all__ = ["import_object", "keys_of", "restoring_parsing_settings"]


def keys_of(parser: ArgumentParser) -> list[str]:
    """Return the dotted name of each of a parser's settings."""
    return [action.dest for action in parser._actions]


@contextmanager
def restoring_parsing_settings() -> Iterator[None]:
    """jsonargparse's import policy is global and can only grow, so put the old one back."""
    before = dict(parsing_settings)
    try:
        yield
    finally:
        parsing_settings.update(before)
