"""Starting one process per device, and making sure that they end together."""

import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import torch
from lightning_fabric.utilities.distributed import _set_num_threads_if_needed
from pytorch_lightning.strategies.launchers import _SubprocessScriptLauncher

_PARENT = "LEYDEN_PARENT_PID"
_FIRST_PARENT = os.getppid()
_GRACE_SECONDS = 20


class Launcher(_SubprocessScriptLauncher):
    """Lightning's launcher, without its two faults.

    It kills rank 0 as soon as another rank exits non-zero, though all do after a signal and
    rank 0 is still writing. And it lets the others live on when rank 0 is killed.
    """

    _ending = False

    def launch(
        self, function: Callable[..., Any], *args: Any, trainer: Any = None, **kw: Any
    ) -> Any:
        self.cluster_environment.validate_settings(self.num_processes, self.num_nodes)
        if not self.cluster_environment.creates_processes_externally:
            os.environ[_PARENT] = str(os.getpid())
            self._call_children_scripts()
            del os.environ[_PARENT]
            atexit.register(self._wait, None)
            threading.Thread(target=self._watch_children, daemon=True).start()
        elif os.name == "posix" and (_PARENT in os.environ or "TORCHELASTIC_RUN_ID" in os.environ):
            parent = int(os.environ.get(_PARENT, _FIRST_PARENT))
            threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
        self._share_threads()
        try:
            return function(*args, **kw)
        except BaseException:
            self._ending = True
            self._wait(5)
            raise

    def _share_threads(self) -> None:
        # SLURM has already divided the cores between its tasks.
        if "SLURM_CPUS_PER_TASK" in os.environ and not self.procs and _PARENT not in os.environ:
            threads = os.environ.get("OMP_NUM_THREADS", os.environ["SLURM_CPUS_PER_TASK"])
            torch.set_num_threads(int(threads.split(",")[0]))
        else:
            _set_num_threads_if_needed(self.num_processes)

    def _wait(self, seconds: float | None) -> None:
        deadline = None if seconds is None else time.monotonic() + seconds
        for process in self.procs:
            try:
                process.wait(None if deadline is None else max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                process.kill()

    def _watch_children(self) -> None:
        while not any(process.poll() for process in self.procs):
            time.sleep(0.5)
        time.sleep(_GRACE_SECONDS)  # rank 0 normally notices, and ends by itself
        if self._ending:
            return
        print("Error: another process of this job has died.", file=sys.stderr, flush=True)
        self._wait(0)
        os._exit(1)


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
