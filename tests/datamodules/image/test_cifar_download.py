"""The named CIFAR sets, which torchvision fetches: here, from loopback."""

import hashlib
import http.server
import shutil
import threading
from pathlib import Path

import filelock
import pytest
from torchvision import datasets

from tests.datamodules.image.albums import classes, data, refused, write
from tests.datamodules.image.cifar_files import NAMES, write_cifar


@pytest.fixture(params=["cifar10", "cifar100"])
def server(request, monkeypatch, trust):
    source = getattr(datasets, request.param.upper())
    trust(source, write_cifar("origin", source.base_folder))
    archive = Path(shutil.make_archive("archive", "gztar", "origin", source.base_folder))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.end_headers()

        def do_GET(self):
            running.requests += 1
            self.do_HEAD()
            self.wfile.write(running.body)

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.name, running.source = request.param, source
        running.body, running.requests = archive.read_bytes(), 0
        monkeypatch.setattr(source, "url", f"http://127.0.0.1:{running.server_port}/cifar.tar.gz")
        monkeypatch.setattr(source, "tgz_md5", hashlib.md5(running.body).hexdigest())
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_a_set_is_fetched_once_and_mended_from_its_archive(server):
    assert classes(data(dataset=server.name)) == NAMES
    assert server.requests
    server.requests = 0
    write(Path("store", server.name, server.source.base_folder, server.source.test_list[0][0]), "x")
    assert len(data(dataset=server.name).store("test")) == 4
    assert server.requests == 0


def test_damaged_class_names_are_mended_and_so_is_a_damaged_archive(server, caplog):
    data(dataset=server.name).setup("fit")
    root = Path("store", server.name)
    write(root / server.source.base_folder / server.source.meta["filename"], "")
    write(root / server.source.filename, server.body[:100])
    assert classes(data(dataset=server.name)) == NAMES
    assert server.requests == 2
    assert "is being unpacked again" in caplog.text


def test_a_wrong_download_is_refused(server):
    server.body = server.body[:-50]
    with refused(f"store/{server.name}", "could not be downloaded", server.source.url):
        data(dataset=server.name).setup("fit")


def test_a_copy_put_there_by_hand_needs_no_download_and_no_lock(server, monkeypatch):
    write_cifar(f"store/{server.name}", server.source.base_folder)
    assert classes(data(dataset=server.name)) == NAMES
    monkeypatch.delattr(filelock, "FileLock")
    assert len(data(dataset=server.name).locations.listing("test")) == 4
    assert server.requests == 0


def test_offline_the_error_says_what_to_put_where():
    advice = f"Fetch {datasets.CIFAR10.url} and unpack it in store/cifar10"
    with refused("store/cifar10/cifar-10-batches-py is missing", advice, "--data.root"):
        data(dataset="cifar10").setup("fit")
