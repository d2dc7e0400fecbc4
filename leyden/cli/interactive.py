"""`predict` at a terminal: an answer to each line as it is typed."""

import inspect
import io
import sys
from collections.abc import Callable, Iterator
from typing import Any

from leyden.errors import UserError
from leyden.io.terminal import printable
from leyden.io.text import STANDARD_STREAM


class Prompt:
    """Yields the inputs of each typed line. A mistake in one is shown, and ends nothing.

    Args:
        model: Its `predict_step` is wrapped, and any `prompt` attribute says what to type.
        read: Turns the name of a source into inputs.
    """

    def __init__(self, model: Any, read: Callable[[str], Iterator[Any]]) -> None:
        self.read, self.step = read, model.predict_step
        self.hint = getattr(model, "prompt", "Type an input.")
        model.predict_step = self._step_showing_errors

    def __iter__(self) -> Iterator[list[Any]]:
        print(f"{self.hint} Ctrl-D ends.", file=sys.stderr)
        while line := self._ask():
            if line.strip():
                yield self._inputs(line)
                yield []  # Lightning fetches a batch ahead, which would hold the answer back
        print(file=sys.stderr)

    def _ask(self) -> bytes:
        print("> ", end="", file=sys.stderr, flush=True)
        return sys.stdin.buffer.readline()

    def _inputs(self, line: bytes) -> list[Any]:
        """Read the line as if it were all of standard input, so that the task's options hold."""
        terminal, sys.stdin = sys.stdin, io.TextIOWrapper(io.BufferedReader(io.BytesIO(line)))
        try:
            return list(self.read(STANDARD_STREAM))
        except UserError as error:
            return _shown(error)
        finally:
            sys.stdin = terminal

    def _step_showing_errors(self, batch: list[Any], *args: Any) -> list[Any]:
        wanted = len(inspect.signature(self.step).parameters) - 1
        try:
            return self.step(batch, *args[:wanted]) if batch else []
        except UserError as error:
            return _shown(error)


def _shown(error: UserError) -> list[Any]:
    print(printable(f"Error: {error}"), file=sys.stderr)
    return []
