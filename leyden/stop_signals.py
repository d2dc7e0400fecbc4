"""The signals after which a job saves, and ends as `Interrupted`."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

from leyden.errors import Interrupted

Handler = Callable[[int, FrameType | None], object]


def _named(*names: str) -> list[signal.Signals]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


_REQUESTS = _named("SIGTERM", "SIGINT", "SIGUSR1")
# A closed terminal, Ctrl-\, limits on time, other schedulers' warnings, and Windows' Ctrl-Break.
_OTHERS = _named("SIGHUP", "SIGQUIT", "SIGXCPU", "SIGALRM", "SIGUSR2", "SIGPWR", "SIGBREAK")
ALL = [*_REQUESTS, *_OTHERS]


def to_catch() -> list[signal.Signals]:
    """Return the requests to stop, and those of the others that would now end the process.

    So SIGHUP stays ignored under `nohup`, and a Python caller keeps its own use of SIGALRM.
    """
    return [*_REQUESTS, *(x for x in _OTHERS if signal.getsignal(x) in (signal.SIG_DFL, unwind))]


@contextmanager
def handled(numbers: Iterable[int], handler: Handler) -> Iterator[None]:
    """Give signals to a handler during the block. Only the main thread can."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if on_main_thread}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, signal.SIG_DFL if earlier is None else earlier)


def unwind(number: int, frame: FrameType | None) -> None:
    """End a command by an exception, so that its half-written files are removed.

    SIGHUP tends to come twice, and SIGXCPU every second, which must not cut the clearing up short.
    """
    error = sys.exception()
    while error is not None and not isinstance(error, Interrupted):
        error = error.__context__
    if error is None:
        raise Interrupted(f"Stopped by {signal.Signals(number).name}.", number)
