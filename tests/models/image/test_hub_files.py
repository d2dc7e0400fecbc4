"""Published weights that were damaged after they arrived. The hubs are servers on loopback."""

import hashlib
import http.server
import threading
from pathlib import Path

import huggingface_hub.constants
import pytest

from leyden.io.retries import retried
from leyden.models.image import hub_files

BODY = b"weights" * 1000
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def hub():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(BODY)))
            self.send_header("ETag", f'"{SHA256}"')
            self.send_header("X-Repo-Commit", "c" * 40)
            self.end_headers()

        def do_GET(self):
            running.downloads += self.path.endswith((".pth", ".safetensors"))
            self.do_HEAD()
            self.wfile.write(BODY[:10] if running.downloads <= running.broken else BODY)

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.downloads = running.broken = 0
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_torchs_copy_is_mended_though_the_first_download_breaks(hub, monkeypatch, caplog):
    monkeypatch.setenv("TORCH_HOME", "torch")
    path = Path(f"torch/hub/checkpoints/net-{SHA256[:8]}.pth")
    path.parent.mkdir(parents=True)
    path.write_bytes(bytes(len(BODY)))
    hub.broken = 1
    for _ in range(2):
        retried(lambda: hub_files.mend_torch_file(f"{hub.url}/{path.name}"))
    assert (path.read_bytes(), hub.downloads) == (BODY, 2)
    assert "is damaged" in caplog.text


def test_the_hugging_face_hubs_copy_is_mended(hub, monkeypatch, tmp_path):
    settings = {
        "ENDPOINT": hub.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    path = Path(huggingface_hub.hf_hub_download("timm/net", "model.safetensors"))
    path.resolve().write_bytes(bytes(len(BODY)))
    for _ in range(2):
        hub_files.mend_hugging_face_file("timm/net", "model.safetensors")
    assert (path.read_bytes(), hub.downloads) == (BODY, 2)
