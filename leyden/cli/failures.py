"""Which exceptions are no fault in the program, and so end a command with one message."""

import errno

from leyden.errors import LeydenError, UserError

_PATH_ERRORS = (FileNotFoundError, FileExistsError, NotADirectoryError, IsADirectoryError)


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
