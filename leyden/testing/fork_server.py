"""Imports the libraries once, then forks a process for each request. `forking.py` is its client.

Standard input is a socket. A request on it is four file descriptors: a channel, and the new
process's standard streams. The channel brings a line of JSON that says what to run, and takes
back two lines: the process's id, and later its exit status.
"""

import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from leyden import stop_signals
from leyden.cli.parser import TASKS
from leyden.training.internals.rank import read_rank_again

_POLL_SECONDS = 0.02


def serve() -> dict[str, Any]:
    """Return only in a forked process, so that it ends as any program does, `atexit` and all."""
    requests = socket.socket(fileno=os.dup(0))
    channels: dict[int, socket.socket] = {}
    while True:
        _report_exits(channels)
        if not select.select([requests], [], [], _POLL_SECONDS if channels else None)[0]:
            continue
        _, descriptors, _, _ = socket.recv_fds(requests, 1, 4)
        if not descriptors:  # the tests have ended, and nothing should outlive them
            for pid in channels:
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
            os._exit(0)
        channel, streams = socket.socket(fileno=descriptors[0]), descriptors[1:]
        if (pid := os.fork()) == 0:
            for other in (requests, *channels.values()):
                other.close()
            return _detach(channel, streams)
        channels[pid] = channel
        for stream in streams:
            os.close(stream)


def _report_exits(channels: dict[int, socket.socket]) -> None:
    for pid in list(channels):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with channels.pop(pid) as channel, suppress(OSError):
                channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))


def _detach(channel: socket.socket, streams: list[int]) -> dict[str, Any]:
    os.setsid()
    for each in stop_signals.ALL:  # the tests may be under `nohup`, or in a shell's background
        signal.signal(each, signal.default_int_handler if each == signal.SIGINT else signal.SIG_DFL)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with channel, channel.makefile("rb") as lines:
        channel.sendall(b"%d\n" % os.getpid())
        return json.loads(lines.readline())


def become(arguments: list[str], env: dict[str, str], folder: str) -> None:
    """Do what a new interpreter would with these arguments: a script's path, or `-m` and a name."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    # These were settled on import, and would otherwise be the same in every process.
    read_rank_again()
    np.random.seed()
    torch.default_generator.seed()
    # So was W&B's folder for media, which the first process to end would delete under the others.
    if media := getattr(sys.modules.get("wandb.sdk.data_types._private"), "MEDIA_TMP", None):
        type(media).__init__(media, "wandb-media")

    paths = [str(Path(x).absolute()) for x in env.get("PYTHONPATH", "").split(os.pathsep) if x]
    if arguments[0] == "-m":
        sys.argv, sys.path[:1] = arguments[1:], [folder, *paths]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[:1] = arguments, [str(Path(arguments[0]).resolve().parent), *paths]
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    tasks = [f"leyden.{x}.{task}" for x in ("models", "datamodules") for task in TASKS]
    for name in ("leyden.cli.commands", *tasks, "timm", "wandb"):
        import_module(name)
    gc.freeze()  # or each collection would visit, and so copy, all that was imported
    become(**serve())
