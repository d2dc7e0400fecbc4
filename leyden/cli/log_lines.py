"""Leyden's log, as plain lines on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from leyden.io.terminal import printable


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up each time, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


_HANDLER = _StandardError()


@contextmanager
def shown(level: int = logging.INFO) -> Iterator[None]:
    """Print the log while the block runs. An experiment's block holds one for each of its runs."""
    log = logging.getLogger("leyden")
    is_outermost = _HANDLER not in log.handlers
    log.setLevel(level)
    log.addHandler(_HANDLER)
    try:
        yield
    finally:
        if is_outermost:
            log.removeHandler(_HANDLER)
