"""The private parts of jsonargparse that Leyden needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

from jsonargparse import ArgumentParser
from jsonargparse._actions import _ActionConfigLoad
from jsonargparse._common import parsing_settings
from jsonargparse._util import import_object

# Unlike `importlib`, `import_object` obeys the limits that `trust` sets.
__all__ = ["import_object", "keys_of", "keys_without_null", "restoring_parsing_settings"]


def keys_of(parser: ArgumentParser) -> list[str]:
    """Return the dotted name of each of a parser's settings."""
    return [action.dest for action in parser._actions]


def keys_without_null(parser: ArgumentParser) -> list[str]:
    """Return a parser's groups, and those of its settings whose types have no null."""
    keys = []
    for action in parser._actions:
        hint = getattr(action, "_typehint", Any)
        admits = any(x in (None, type(None), Any, object) for x in (hint, *get_args(hint)))
        if isinstance(action, _ActionConfigLoad) or not (admits or action.default is None):
            keys.append(action.dest)
    return keys


@contextmanager
def restoring_parsing_settings() -> Iterator[None]:
    """jsonargparse's import policy is global and can only grow, so put the old one back."""
    before = dict(parsing_settings)
    try:
        yield
    finally:
        parsing_settings.update(before)
