"""Running the command line in this process."""

import io
import os
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Self
from unittest import mock

from leyden.cli import main

Environment = Mapping[str, object] | None


@dataclass
class Result:
    """A command's exit status, standard output and standard error."""

    status: int
    out: str
    err: str

    def succeeded(self) -> Self:
        assert self.status == 0, self.err
        return self

    def refused(self, *words: object) -> Self:
        """Assert a user's error: status 2, and a short message with these words."""
        assert self.status == 2, self.err
        assert "Traceback" not in self.err
        message = self.err[self.err.index("Error: ") :]
        assert len(message) < 900, message
        for word in words:
            assert str(word) in message
        return self


def run(*arguments: object, stdin: str | bytes = b"", env: Environment = None) -> Result:
    """Run a command in this process, which saves the seconds that importing torch takes."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        mock.patch.dict(os.environ, environment_with(env)),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(encoded(stdin))))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        status = main([str(argument) for argument in arguments])
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def environment_with(env: Environment) -> dict[str, str]:
    return {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}


def encoded(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text
