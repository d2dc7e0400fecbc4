"""SIGTERM, Ctrl-C and SLURM's requeue signal: finish the step, save, and exit non-zero."""

import atexit
import logging
import multiprocessing.util
import os
import signal
import subprocess
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any, NoReturn

import pytorch_lightning as pl
import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import ClusterEnvironment, SLURMEnvironment
from pytorch_lightning.trainer.states import TrainerFn

from leyden.errors import STOP_SIGNALS, Interrupted
from leyden.ranks import in_process_group

log = logging.getLogger(__name__)


class Signals:
    """Notes a signal, for the trainer to act on when the step has ended."""

    def __init__(self, trainer: pl.Trainer, environment: ClusterEnvironment) -> None:
        self.trainer, self._environment = trainer, environment
        self._received = 0
        self._group: Any = None

    def listen(self, register: Callable[[Any, Any], None]) -> dict[Any, Any]:
        """Register a handler for each signal, and return the handlers that they replace."""
        self._received = 0
        numbers = {*STOP_SIGNALS, self._requeue_signal()} - {None}
        replaced = {number: signal.getsignal(number) for number in numbers}
        for number in numbers:
            register(number, self._note)
        return replaced

    def agreed(self) -> int:
        """Return a signal that any rank has received, or 0. Every rank must call it."""
        if not in_process_group():
            return self._received
        if self._group is None and dist.get_backend() != "gloo":
            self._group = dist.new_group(backend="gloo")  # spares the GPU a synchronisation
        number = torch.tensor(self._received)
        dist.all_reduce(number, dist.ReduceOp.MAX, group=self._group)
        return int(number)

    def stop(self, number: int) -> NoReturn:
        """End the job on this rank, once the callbacks have saved it."""
        if number == self._requeue_signal() and self.trainer.is_global_zero:
            _requeue()
        name = signal.Signals(number).name
        raise Interrupted(f"{name} stopped the run after step {self.trainer.global_step}.", number)

    def _note(self, number: Any, frame: FrameType | None) -> None:
        impatient = number == signal.SIGINT == self._received
        if impatient or self.trainer.state.fn != TrainerFn.FITTING:
            raise Interrupted(f"Stopped at once by {signal.Signals(number).name}.", number)
        if number == signal.SIGINT and self.trainer.is_global_zero:
            os.write(2, b"\nSaving after this step. Press Ctrl-C again to quit without saving.\n")
        self._received = int(number)

    def _requeue_signal(self) -> Any:
        environment = self._environment
        if isinstance(environment, SLURMEnvironment) and environment.auto_requeue:
            return environment.requeue_signal
        return None


def ignore_stop_signals(worker: int) -> None:
    """Keep a loader worker alive until the step is saved; schedulers signal every process."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@cache
def end_workers_at_exit() -> None:
    """Python ends its workers with SIGTERM and waits, which would be for ever for those above."""

    def end() -> None:
        for worker in multiprocessing.active_children():
            if worker.daemon:
                worker.terminate()
                worker.join(1)
                worker.kill()

    atexit.register(end)  # later than Python's own, and so run before it


def _requeue() -> None:
    job = os.environ["SLURM_JOB_ID"]
    if "SLURM_ARRAY_JOB_ID" in os.environ:
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    try:
        subprocess.run(["scontrol", "requeue", job], check=True, timeout=60)
        log.info("Requeued SLURM job %s.", job)
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("SLURM job %s could not be requeued (%s); submit it again.", job, error)
