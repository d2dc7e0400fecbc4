"""The command line. This module stays light, so that `--help` need not wait for torch."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from leyden.cli import log_lines, usage
from leyden.cli.child_process import Caller
from leyden.cli.failures import as_leyden_error
from leyden.errors import LeydenError
from leyden.io import streams
from leyden.io.release import VERSION
from leyden.io.terminal import printable


@streams.expendable("stderr")
def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(usage.overview())
        return 0 if arguments else 2
    if arguments == ["--version"]:
        print(VERSION)
        return 0
    caller = Caller.find()
    try:
        command, arguments = usage.split_command(arguments)
        # torch's C++ side would advise against the DDP setting that makes resuming exact.
        os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
        if command in usage.COMMANDS_WITHOUT_MODEL:
            with log_lines.shown():
                import_module(f"leyden.cli.{command}").run(arguments)
        else:
            with _imports_without_collecting():
                from leyden.cli import commands, experiments
                from leyden.cli.request import Request

            request = Request.read(command, arguments)
            result = (experiments.run if experiments.is_asked_for(request) else commands.run)(
                request
            )
            if caller:
                caller.reply(result=result)
    except SystemExit as done:  # --help and --print_config
        if isinstance(done.__context__, BrokenPipeError):  # as rich passes it on
            return 141
        if not isinstance(done.code, int | None):
            raise
        return done.code or 0
    except KeyboardInterrupt:
        return _fail("Stopped by Ctrl-C.", 130)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        streams.discard(sys.stdout.fileno())
        return 141
    except (LeydenError, OSError, RuntimeError) as error:
        expected = as_leyden_error(error)
        if caller and expected:
            caller.reply(error=str(expected))
            return expected.exit_status
        if expected is None or os.environ.get("LEYDEN_DEBUG"):
            raise
        prefix = "" if expected.exit_status > 128 else "Error: "
        return _fail(printable(f"{prefix}{expected}"), expected.exit_status)
    return 0


@contextmanager
def _imports_without_collecting() -> Iterator[None]:
    """What imports make lives for ever, so the collector need not keep visiting it."""
    if "torch" in sys.modules or not gc.isenabled():  # the process is a Python caller's
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _fail(message: str, status: int) -> int:
    if "LEYDEN_PARENT_PID" not in os.environ:
        print(message, file=sys.stderr)
    elif status < 128:  # rank 0 shares the terminal, and speaks for all after a signal
        print(f"[rank {os.environ.get('LOCAL_RANK')}] {message}", file=sys.stderr)
    return status
