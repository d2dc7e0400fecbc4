"""Running the command line in real processes."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from leyden.testing.commands import Environment, Result, encoded, environment_with, run
from leyden.testing.forking import Forked, can_fork

_LEYDEN = (sys.executable, "-m", "leyden")


class Job:
    """A command in a process group of its own.

    Args:
        arguments: What follows the program.
        program: The start of the command line.
        env: Variables to add to this process's.
        stdin: All of its standard input.
        fresh: Start a new interpreter, not a fork of one that has imported the libraries already.
        display: A file descriptor for its standard output and error, in place of the result's.
    """

    def __init__(
        self,
        *arguments: object,
        program: Sequence[object] = _LEYDEN,
        env: Environment = None,
        stdin: str | bytes = b"",
        fresh: bool = False,
        display: int | None = None,
    ) -> None:
        command, variables = [str(x) for x in (*program, *arguments)], environment_with(env)
        (source, feed), (out, out_end), (err, err_end) = os.pipe(), os.pipe(), os.pipe()
        if display is not None:
            for end in (out_end, err_end):
                os.dup2(display, end, inheritable=False)
        self.process: subprocess.Popen[bytes] | Forked
        try:
            if can_fork(command) and not fresh:
                self.process = Forked(command, variables, (source, out_end, err_end))
            else:
                self.process = subprocess.Popen(
                    command,
                    stdin=source,
                    stdout=out_end,
                    stderr=err_end,
                    env=variables,
                    start_new_session=True,
                )
        finally:
            for end in (source, out_end, err_end):
                os.close(end)
        threading.Thread(target=_feed, args=(feed, encoded(stdin)), daemon=True).start()
        self._out, self._err = _Drain(out), _Drain(err)

    def result(self, timeout: float = 240) -> Result:
        """Wait until every process that shares the job's output has ended."""
        deadline = time.monotonic() + timeout
        for drain in (self._out, self._err):
            drain.join(deadline - time.monotonic())
            if drain.is_alive():
                raise self._abandoned("hung")
        return Result(self.process.wait(timeout), self._out.text(), self._err.text())

    def signal_all(self, number: int) -> None:
        os.killpg(self.process.pid, number)

    def wait_until(
        self, condition: Callable[[], object], timeout: float = 120, pause: float = 0.01
    ) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            assert self.process.poll() is None, self.result().err
            if time.monotonic() > deadline:
                raise self._abandoned("waited in vain")
            time.sleep(pause)

    def _abandoned(self, why: str) -> AssertionError:
        with suppress(ProcessLookupError):
            self.signal_all(signal.SIGKILL)
        self._err.join(10)
        return AssertionError(f"{why}:\n{self._err.text()}")


class _Drain(threading.Thread):
    """Reads a pipe from the start, so that no rank blocks on it while another is waited for."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(daemon=True)
        self._descriptor, self._read = descriptor, bytearray()
        self.start()

    def run(self) -> None:
        while chunk := os.read(self._descriptor, 1 << 16):
            self._read += chunk
        os.close(self._descriptor)

    def text(self) -> str:
        return self._read.decode()


def _feed(descriptor: int, data: bytes) -> None:
    with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        pipe.write(data)


def on(
    ranks: int,
    *arguments: object,
    env: Environment = None,
    stdin: str | bytes = b"",
    **options: Any,
) -> Result:
    """Run on some number of ranks, in this process if one will do. Rank 0 starts the others."""
    if ranks == 1:
        return run(*arguments, env=env, stdin=stdin)
    return Job(*arguments, f"--trainer.devices={ranks}", env=env, stdin=stdin, **options).result()


def side_by_side(
    ranks: int,
    *arguments: object,
    env: Environment = None,
    stdin: str | bytes = b"",
    **options: Any,
) -> Result:
    """As `on`, but the ranks start together, as a cluster's do. Then all of them can be forks."""
    if ranks == 1:
        return run(*arguments, env=env, stdin=stdin)
    command = [*arguments, f"--trainer.devices={ranks}"]
    shared = {"MASTER_PORT": free_port(), **(env or {})}
    jobs = [
        Job(*command, env={**shared, "LOCAL_RANK": rank}, stdin=b"" if rank else stdin, **options)
        for rank in range(ranks)
    ]
    first, *others = (job.result() for job in jobs)
    failed = next((each for each in (first, *others) if each.status), first)
    return Result(failed.status, first.out, failed.err)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
