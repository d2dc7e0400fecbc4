import gzip
import hashlib
import http.server
import threading
from pathlib import Path

import pytest

from leyden import UserError
from leyden.datamodules.download import Download, fetch
from leyden.datamodules.kg import locations
from leyden.datamodules.nmt import datasets
from leyden.io import retries
from tests import harness

BODY = b"some data\n" * 1000


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("LEYDEN_DATA", "store")
    served, requests = {"/file": BODY, "/wrong": b"other"}, []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            fault = running.faults.pop(0) if running.faults else self.path
            if fault == "/silent":
                return
            body = BODY if self.path == "/short" else served.get(self.path)
            self.send_response(503 if fault == "/busy" else 200 if body else 404)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body[:100] if fault == "/short" else body or b"")

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.served, running.requests, running.faults = served, requests, []
        yield running
        running.shutdown()


def download(url):
    return Download("set/file.txt", url, hashlib.sha256(BODY).hexdigest())


def test_a_file_is_fetched_once(server):
    for _ in range(2):
        assert fetch(download(f"{server.url}/file")).read_bytes() == BODY
    assert server.requests == ["/file"]


@pytest.mark.parametrize("path", ["/wrong", "/short", "/missing", None])
def test_a_failed_download_leaves_nothing_and_says_what_to_put_where(server, path):
    url = server.url + path if path else f"http://127.0.0.1:{harness.free_port()}/offline"
    with pytest.raises(UserError, match=f"store/set/file.txt is missing.*Fetch {url}"):
        fetch(download(url))
    assert {path.name for path in Path("store/set").iterdir()} <= {".lock"}


def test_a_broken_download_is_tried_again_after_ever_longer_waits(server, monkeypatch, caplog):
    waits = []
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 1)
    monkeypatch.setattr("time.sleep", waits.append)
    server.faults += ["/short", "/busy", "/silent", "/short"]
    assert fetch(download(f"{server.url}/file")).read_bytes() == BODY
    assert waits == [1, 2, 4, 8]
    assert "(Service Unavailable). Trying again in 2 s" in caplog.text


@pytest.mark.parametrize(("path", "attempts"), [("/short", 5), ("/busy", 5), ("/missing", 1)])
def test_only_what_may_pass_is_tried_again_and_not_for_ever(server, path, attempts):
    with pytest.raises(UserError):
        fetch(download(server.url + path))
    assert len(server.requests) == attempts


def test_a_changed_file_is_fetched_again_and_kept(server, caplog):
    fetch(download(f"{server.url}/file")).write_text("edited")
    with pytest.raises(UserError, match="does not have the published checksum"):
        fetch(download(f"{server.url}/missing"))
    assert Path("store/set/file.txt").read_text() == "edited"
    assert fetch(download(f"{server.url}/file")).read_bytes() == BODY
    (kept,) = Path("store/set").glob("*.changed")
    assert kept.read_text() == "edited"
    assert f"kept as {kept}" in caplog.text


@pytest.mark.parametrize("start", ["http://me:", "http:/me:", "me:", "http://me:a/b@"])
def test_a_proxy_s_password_is_in_no_message(monkeypatch, start):
    monkeypatch.setenv("http_proxy", f"{start}hunter2@127.0.0.1:{harness.free_port()}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("LEYDEN_DATA", "store")
    monkeypatch.setattr("urllib.request._opener", None)  # it keeps the proxies that it first saw
    with pytest.raises(UserError, match="could not be downloaded") as refusal:
        fetch(download(f"http://127.0.0.1:{harness.free_port()}/file"))
    assert "hunter2" not in str(refusal.value)


def test_a_password_in_an_address_is_in_no_message(server, caplog, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    caplog.set_level("INFO", "leyden")
    with pytest.raises(UserError, match=r"me:\*\*\*@127") as refusal:
        fetch(download("http://me:hunter2@127.0.0.1/file"))  # refused before it connects
    assert "hunter2" not in caplog.text + str(refusal.value)


def test_a_recipe_downloads_its_data_set(server, monkeypatch):
    monkeypatch.setattr(datasets, "MULTI30K_URL", server.url)
    for path in harness.write_corpus("origin").iterdir():
        name = path.name.replace("test", "test_2016_flickr") + ".gz"
        body = server.served[f"/{name}"] = gzip.compress(path.read_bytes())
        monkeypatch.setitem(datasets.MULTI30K_SHA256, name, hashlib.sha256(body).hexdigest())
    harness.run("check", "--config=nmt/multi30k.yaml").succeeded()
    assert len(list(Path("store/multi30k").glob("*.gz"))) == 6


def test_a_named_graph_is_downloaded(server, monkeypatch):
    monkeypatch.setattr(locations, "PUBLISHED_URL", server.url)
    bodies = {"train": b"a\tr\tb\nb\tr\tc\n", "valid": b"a\tr\tc\n", "test": b"c\tr\ta\n"}
    for split, body in bodies.items():
        server.served[f"/other/umls/{split}.txt"] = body
        checksum = hashlib.sha256(body).hexdigest()
        monkeypatch.setitem(locations.PUBLISHED_SHA256, f"umls/{split}.txt", checksum)
    result = harness.run("check", "--config=kg.yaml", "--data.dataset=umls").succeeded()
    assert "train 2 3 1 0 val 1 2 1 0 test 1 2 1 0" in " ".join(result.out.split())
    assert {path.stem: path.read_bytes() for path in Path("store/umls").glob("*.txt")} == bodies
    assert len(server.requests) == 3
