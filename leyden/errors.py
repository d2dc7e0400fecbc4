"""The errors that end a command with one message instead of a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class LeydenError(Exception):
    """An expected failure, whose message says what happened and what to do."""

    exit_status = 1


class UserError(LeydenError):
    """A mistake in a file, setting or command; the message names it and the remedy."""

    exit_status = 2


class CannotExport(UserError):
    """One format does not fit the model, or needs a package that is not installed."""


class Interrupted(LeydenError):
    """A signal ended the job."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


@contextmanager
def unwrapped() -> Iterator[None]:
    """Raise a constructor's own error, which jsonargparse buries in a dump of its arguments."""
    try:
        yield
    except ValueError as error:
        cause: BaseException = error
        wrappers = ("Does not validate against", "Call to compute_fn", "Problem with given")
        while cause.__cause__ is not None and str(cause).startswith(wrappers):
            cause = cause.__cause__
        raise cause from cause.__cause__


def suggestion(name: str, valid: Iterable[str], cutoff: float = 0.5) -> str:
    """Return ` Did you mean X?` for the valid name nearest to `name`, or nothing."""
    nearest = difflib.get_close_matches(name, list(valid), n=1, cutoff=cutoff)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def require(condition: object, message: str) -> None:
    """Raise a `UserError` unless the condition holds."""
    if not condition:
        raise UserError(message)
