"""Which exceptions are no fault in the program, and so end a command with one message."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from leyden.errors import LeydenError, UserError

_PATH_ERRORS = (FileNotFoundError, FileExistsError, NotADirectoryError, IsADirectoryError)
# As gloo, the store and NCCL put it. NCCL's other errors are faults of the machine's set-up.
_LOST_PEER = (
    *("gloo/transport", "DistNetworkError", "ncclRemoteError", "remote process exited"),
    *("NCCL communicator was aborted", "collective operation timeout"),
)


def as_leyden_error(error: Exception) -> LeydenError | None:
    """Return an expected failure with its message and exit status, or None for any other."""
    if isinstance(error, LeydenError):
        return error
    if isinstance(error, OSError):
        message = f"{error.filename or 'A file'} could not be used: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return LeydenError(f"{message} Free some space, then repeat the command.")
        if error.errno in (errno.EIO, errno.ESTALE):
            return LeydenError(f"{message} Check the disk, then repeat the command.")
        if isinstance(error, (*_PATH_ERRORS, PermissionError)) or error.errno == errno.EROFS:
            return UserError(f"{message} Check the path and its permissions.")
    elif any(words in f"{type(error).__name__}: {error}" for words in _LOST_PEER):
        return LeydenError("Another process of this job has died, or cannot be reached.")
    return None


@contextmanager
def as_messages() -> Iterator[None]:
    """Raise each expected failure as a `LeydenError`, to which a caller can add advice."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        if (expected := as_leyden_error(error)) is None:
            raise
        raise expected from error
