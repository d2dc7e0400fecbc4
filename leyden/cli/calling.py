"""Doing a command for a caller that goes on afterwards: a Python program, or an experiment."""

import json
import threading
from typing import Any

import torch

from leyden.cli import child_process, commands, process
from leyden.cli.parser import CLI
from leyden.cli.request import Request
from leyden.errors import require
from leyden.ranks import launchers

# Runs share the process's random generators, so two at once would spoil each other.
_ONE_AT_A_TIME = threading.RLock()


def call(request: Request) -> Any:
    """Return a command's result, and leave the process as it was."""
    with _ONE_AT_A_TIME, process.restored(), commands.parsed(request) as cli:
        if not _starts_ranks(cli):
            return commands.WORK[request.command](cli)
        require(
            '"__main__.' not in json.dumps(cli.resolved()),
            "A distributed job's processes cannot import a class from your script or notebook. "
            "Move it to a module, or use one device: trainer.devices 1, trainer.strategy auto.",
        )
    return child_process.run(request.command, request.arguments)


def _starts_ranks(cli: CLI) -> bool:
    """Whether the trainer would run this program again, or leave it in a process group."""
    trainer = cli.config.trainer
    if (started := launchers.started()) and started.processes > 1:
        return False  # torchrun or srun runs the user's script once for each rank
    if trainer.strategy not in ("auto", "single_device") or trainer.num_nodes > 1:
        return True
    devices = str(trainer.devices).strip(", ")  # a count, or a list of indices
    if devices in ("auto", "-1"):
        return trainer.accelerator != "cpu" and torch.cuda.device_count() > 1
    return int(devices) > 1 if devices.isdigit() else "," in devices
