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


@contextmanager
def shown(level: int = logging.INFO) -> Iterator[None]:
    log, handler = logging.getLogger("leyden"), _StandardError()
    log.setLevel(level)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
