import hashlib

import pytest
from torchvision import datasets

from tests import harness


@pytest.fixture(autouse=True)
def no_real_download(monkeypatch):
    """CIFAR's address becomes a closed port on loopback."""
    monkeypatch.setenv("LEYDEN_DATA", "store")
    for source in (datasets.CIFAR10, datasets.CIFAR100):
        monkeypatch.setattr(source, "url", f"http://127.0.0.1:{harness.free_port()}/offline.tar.gz")


@pytest.fixture
def trust(monkeypatch):
    """Make torchvision expect the checksums of a folder's files."""

    def patch(source, folder):
        def md5(name):
            return hashlib.md5((folder / name).read_bytes()).hexdigest()

        for files in ("train_list", "test_list"):
            monkeypatch.setattr(source, files, [[x, md5(x)] for x, _ in getattr(source, files)])
        monkeypatch.setattr(source, "meta", {**source.meta, "md5": md5(source.meta["filename"])})

    return patch
