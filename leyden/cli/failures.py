"""Which exceptions are no fault in the program, and so end a command with one message."""

import errno
import re

from leyden.errors import LeydenError, UserError

_PATH_ERRORS = (FileNotFoundError, FileExistsError, NotADirectoryError, IsADirectoryError)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(message: str) -> str:
    """Spell out the characters that a terminal would obey. Messages quote the user's files."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], message)


def as_leyden_error(error: Exception) -> LeydenError | None:
    """Return an expected failure with its message and exit status, or None for any other."""
    if isinstance(error, LeydenError):
        return error
    if isinstance(error, OSError):
        message = f"{error.filename or 'A file'} could not be used: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return LeydenError(f"{message} Free some space, then repeat the command.")
        if isinstance(error, (*_PATH_ERRORS, PermissionError)) or error.errno == errno.EROFS:
            return UserError(f"{message} Check the path and its permissions.")
    elif "gloo/transport" in str(error) or type(error).__name__ == "DistNetworkError":
        return LeydenError("Another process of this job has died, or cannot be reached.")
    return None
