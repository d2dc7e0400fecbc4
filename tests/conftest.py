import os
import socket
import sys

import pytest
import torch
from hypothesis import settings

from tests import harness

settings.register_profile("leyden", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("leyden")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keep tests away from the user's caches and accounts, and on loopback."""
    home = tmp_path_factory.mktemp("home")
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
        torch.set_num_threads(1)
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(isolated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")


@pytest.fixture(scope="session")
def translator(isolated, tmp_path_factory):
    """The run folder of a small model that has partly learnt the sample."""
    folder = tmp_path_factory.mktemp("translator")
    harness.run("fit", *harness.SMALL_NMT, "--run_dir", folder).succeeded()
    return folder


@pytest.fixture(scope="session")
def completer(isolated, tmp_path_factory):
    """The best checkpoint of a small model that has partly learnt the sample graph."""
    folder = tmp_path_factory.mktemp("completer")
    harness.run("fit", *harness.SMALL_KG, "--run_dir", folder).succeeded()
    return folder / "checkpoints" / "best.ckpt"


@pytest.fixture(scope="session")
def recogniser(isolated, tmp_path_factory):
    """The best checkpoint of a small model that has partly learnt the sample's shapes."""
    folder = tmp_path_factory.mktemp("recogniser")
    harness.run("fit", *harness.SMALL_IMAGE, "--run_dir", folder).succeeded()
    return folder / "checkpoints" / "best.ckpt"


@pytest.fixture(scope="session")
def best(translator):
    return translator / "checkpoints" / "best.ckpt"
