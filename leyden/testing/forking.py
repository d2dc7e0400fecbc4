"""Processes that start in milliseconds, where importing torch and Lightning takes many seconds."""

import atexit
import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import cycle
from pathlib import Path

import leyden

# Variables that are read as Python or a library loads. Each set of values has its own servers.
_READ_EARLY = (
    *("CUDA_", "HF_", "HOME", "LANG", "LC_", "LD_", "MALLOC_", "MKL_", "OMP_", "OPENBLAS_"),
    *("PYTHON", "TIMM_", "TMPDIR", "TORCH_", "XDG_"),
)
# Forks share their server's order of sets. With three servers in turn, two ranks differ from each
# other and from their previous attempt, so code that depends on that order is still caught.
_SERVERS = 3


def can_fork(command: Sequence[str]) -> bool:
    """Whether this is our own interpreter on a script or a module. Elsewhere, forking is unsafe."""
    python, first, *_ = *command, ""
    runnable = first == "-m" or first.endswith(".py")
    return sys.platform == "linux" and python == sys.executable and runnable


class Forked:
    """As much of `subprocess.Popen` as a job needs. The process leads a session of its own."""

    def __init__(self, command: Sequence[str], env: dict[str, str], streams: Sequence[int]) -> None:
        self.returncode: int | None = None
        self._server = _next_server(env)
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(self._server.requests, [b"."], [theirs.fileno(), *streams])
            request = {"arguments": command[1:], "env": env, "folder": str(Path.cwd())}
            ours.sendall(json.dumps(request).encode() + b"\n")
            self._replies = ours.makefile("rb", buffering=0)

    @cached_property
    def pid(self) -> int:
        """Asked for late, so that the servers of several ranks can start at the same time."""
        return self._reply()

    def wait(self, timeout: float | None = None) -> int:
        if self.returncode is None:
            name = f"process {self.pid}"
            if not select.select([self._replies], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(name, timeout or 0)
            self.returncode = self._reply()
            self._replies.close()
        return self.returncode

    def poll(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def _reply(self) -> int:
        with suppress(ConnectionError):
            if line := self._replies.readline():
                return int(line)
        raise RuntimeError(f"The fork server has ended:\n{self._server.close()}")


class _Server:
    def __init__(self, early: Mapping[str, str]) -> None:
        self.requests, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "leyden.testing.fork_server"],
                cwd=Path(leyden.__file__).parents[1],  # so that it imports this very Leyden
                env={**{k: v for k, v in os.environ.items() if not _is_read_early(k)}, **early},
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        atexit.register(self.close)

    def close(self) -> str:
        """End the server, and return what it printed."""
        atexit.unregister(self.close)
        with suppress(OSError):
            self.requests.shutdown(socket.SHUT_WR)  # a loader's worker may hold a copy
        self.requests.close()
        return self._process.communicate()[0].decode()


def _is_read_early(name: str) -> bool:
    return name.startswith(_READ_EARLY) and name != "PYTHONPATH"


def _next_server(env: Mapping[str, str]) -> _Server:
    # The command line sets this before it imports torch, which here is too late.
    env = {"TORCH_CPP_LOG_LEVEL": "ERROR", **env}
    return next(_servers(frozenset(item for item in env.items() if _is_read_early(item[0]))))


@cache
def _servers(early: frozenset[tuple[str, str]]) -> Iterator[_Server]:
    return cycle(_Server(dict(early)) for _ in range(_SERVERS))
