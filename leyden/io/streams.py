"""Standard output and error as a display, which a job can outlive."""

import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

_SECONDS_TO_DRAIN = 1


class _Display:
    """A stream that drops what it cannot take: to a closed pipe or terminal, or a full disk."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def expendable(name: str) -> Iterator[None]:
    """During the block, let no write to `sys.stdout` or `sys.stderr` fail, whoever makes it."""
    stream = getattr(sys, name)
    if stream is None or isinstance(stream, _Display):
        yield
        return
    setattr(sys, name, _Display(stream))
    try:
        yield
    finally:
        setattr(sys, name, stream)
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and then exit with 120
            discard(stream.fileno())


def discard(descriptor: int) -> None:
    """Send all further output on a file descriptor nowhere."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, descriptor)
    os.close(nowhere)


def discard_if_stalled() -> None:
    """Give up a display that nobody reads, such as a waiting pager, so that a job can save."""
    for descriptor in (1, 2):
        with suppress(OSError):  # it is closed, or this is Windows
            if not select.select([], [descriptor], [], _SECONDS_TO_DRAIN)[1]:
                discard(descriptor)
