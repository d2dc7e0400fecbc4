"""The surroundings in which runs are repeatable, and touch nothing of the user's."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch


@contextmanager
def isolation(home: Path) -> Iterator[None]:
    """Keep runs away from the user's caches and accounts, and on loopback."""
    threads = torch.get_num_threads()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("WANDB_", "SLURM_"))]:
            patch.delenv(name)
        for name in ("LEYDEN_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
        # Exactness holds on a CPU, for a given number of threads; tiny models like one best.
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("LEYDEN_KERNELS", "plain")  # ranks agree only within their kernels' rounding
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def common_folder(folders: pytest.TempPathFactory) -> Path:
    """Return the temporary folder that all workers of pytest-xdist have in common."""
    base = folders.getbasetemp()
    # The variable alone would mislead a pytest that a worker has started.
    is_worker = base.name == f"popen-{os.environ.get('PYTEST_XDIST_WORKER')}"
    return base.parent if is_worker else base


def home_folder(folders: pytest.TempPathFactory) -> Path:
    """Return the folder of the caches.

    Workers share it because they share reference runs, whose summaries name files in it.
    """
    home = common_folder(folders) / "leyden-home"
    home.mkdir(exist_ok=True)
    return home
