"""The command line. This module stays light, so that `--help` need not wait for torch."""

import errno
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from leyden.cli import usage
from leyden.errors import LeydenError, UserError
from leyden.io.release import VERSION

_PATH_ERRORS = (FileNotFoundError, FileExistsError, NotADirectoryError, IsADirectoryError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(usage.overview())
        return 0 if arguments else 2
    if arguments == ["--version"]:
        print(VERSION)
        return 0
    try:
        command, arguments = usage.split_command(arguments)
        # torch's C++ side would advise against the DDP setting that makes resuming exact.
        os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
        if command in usage.OF_RUN_FOLDERS:
            import_module(f"leyden.cli.{command}").run(arguments)
        else:
            from leyden.cli import commands

            commands.run(command, arguments)
    except SystemExit as done:  # --help and --print_config
        if not isinstance(done.code, int | None):
            raise
        return done.code or 0
    except KeyboardInterrupt:
        return _fail("Stopped by Ctrl-C.", 130)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (LeydenError, OSError, RuntimeError) as error:
        expected = _expected(error)
        if expected is None or os.environ.get("LEYDEN_DEBUG"):
            raise
        prefix = "" if expected.exit_status > 128 else "Error: "
        return _fail(f"{prefix}{expected}", expected.exit_status)
    return 0


def _expected(error: Exception) -> LeydenError | None:
    """Return a failure that is no fault in the program as one message."""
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


def _fail(message: str, status: int) -> int:
    if "LEYDEN_PARENT_PID" not in os.environ:
        print(message, file=sys.stderr)
    elif status < 128:  # rank 0 shares the terminal, and speaks for all after a signal
        print(f"[rank {os.environ.get('LOCAL_RANK')}] {message}", file=sys.stderr)
    return status
