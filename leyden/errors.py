"""The errors that end a command with one message instead of a traceback."""

import difflib
from collections.abc import Iterable


class LeydenError(Exception):
    """An expected failure, whose message says what happened and what to do."""

    exit_status = 1


class UserError(LeydenError):
    """A mistake in a file, setting or command; the message names it and the remedy."""

    exit_status = 2


class Interrupted(LeydenError):
    """A signal ended the job."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


def suggestion(name: str, valid: Iterable[str], cutoff: float = 0.5) -> str:
    """Return ` Did you mean X?` for the valid name nearest to `name`, or nothing."""
    nearest = difflib.get_close_matches(name, list(valid), n=1, cutoff=cutoff)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def require(condition: object, message: str) -> None:
    """Raise a `UserError` unless the condition holds."""
    if not condition:
        raise UserError(message)
