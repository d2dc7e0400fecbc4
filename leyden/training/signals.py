"""What a fit does on a signal: finish the step, save, and exit non-zero."""

import atexit
import logging
import multiprocessing.util
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any, NoReturn

import pytorch_lightning as pl
import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import ClusterEnvironment
from pytorch_lightning.trainer.states import TrainerFn

from leyden import stop_signals
from leyden.errors import Interrupted
from leyden.io import streams
from leyden.ranks import in_process_group

log = logging.getLogger(__name__)

# `timeout` and its like signal a process and then its group, which is one Ctrl-C and not two.
_ECHO_SECONDS = 0.2
_SAVING = b"\nSaving after this step. Press Ctrl-C again to quit without saving.\n"


class Signals:
    """Notes a signal, for the trainer to act on when the step has ended."""

    def __init__(self, trainer: pl.Trainer, environment: ClusterEnvironment) -> None:
        self.trainer, self._environment = trainer, environment
        self._received = 0
        self._ctrl_c_at: float | None = None
        self._group: Any = None

    def listen(self, register: Callable[[Any, Any], None]) -> dict[Any, Any]:
        """Register a handler for each signal, and return the handlers that they replace."""
        self._received, self._ctrl_c_at = 0, None
        numbers = {*stop_signals.to_catch(), self._requeue_signal()} - {None}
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
        pressed, before = number == signal.SIGINT, self._ctrl_c_at
        impatient = pressed and before is not None and time.monotonic() - before > _ECHO_SECONDS
        if impatient:
            raise Interrupted("Stopped at once by SIGINT.", number)
        if self.trainer.state.fn != TrainerFn.FITTING:
            return stop_signals.unwind(number, frame)
        self._received = int(number)
        if pressed and before is None:
            self._ctrl_c_at = time.monotonic()
        streams.discard_if_stalled()
        if pressed and before is None and self.trainer.is_global_zero:
            with suppress(OSError):  # the same Ctrl-C has ended the reader of a pipe
                os.write(2, _SAVING)

    def _requeue_signal(self) -> Any:
        environment: Any = self._environment
        if getattr(environment, "auto_requeue", False):  # one of SLURM's
            return environment.requeue_signal
        return None


class IgnoreStopSignals:
    """A `worker_init_fn` that keeps a loader's worker alive until the step is saved.

    Terminals and schedulers signal every process.
    """

    def __init__(self, then: Callable[[int], None] | None = None) -> None:
        self._then = then
        _end_workers_at_exit()

    def __call__(self, worker: int) -> None:
        for number in stop_signals.ALL:
            signal.signal(number, signal.SIG_IGN)
        if self._then is not None:
            self._then(worker)


@cache
def _end_workers_at_exit() -> None:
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
