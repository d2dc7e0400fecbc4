"""Remarks on the data that do not stop a run."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_log = logging.getLogger(__name__)


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        _log.info("%s", note)


@contextmanager
def held_back() -> Iterator[None]:
    """Hold notes back, for a command that lists them itself. If it fails, tell them after all."""
    notes: list[str] = []

    def hold(record: logging.LogRecord) -> bool:
        notes.append(record.getMessage())
        return False

    _log.addFilter(hold)
    try:
        yield
        notes.clear()
    finally:
        _log.removeFilter(hold)
        tell(notes)
