"""W&B's own settings decide the mode and the login, against a stand-in server on loopback."""

import http.server
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import wandb

from leyden.loggers import wandb_account
from tests import harness
from tests.harness import run
from tests.plugins import REGRESSION

FIT = ["fit", *REGRESSION, "--run_dir=run"]
KEY = "0" * 40


class Server(http.server.BaseHTTPRequestHandler):
    """Accepts a run, and then none of its data."""

    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_error(404)

    def do_POST(self):
        self.server.requests.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/graphql":
            return self.send_error(503)
        project = {"name": "leyden", "entity": {"name": "ada"}}
        run = {"bucket": {"id": "1", "name": "run", "project": project}}
        answer = json.dumps({"data": {"upsertBucket": run} if b"upsertBucket(" in body else {}})
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("WANDB_MODE")
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path / "config"))
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        wandb.teardown()
        yield server
        wandb.teardown()
        server.shutdown()


def store(folder, **settings):
    Path(folder).mkdir(exist_ok=True)
    lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
    Path(folder, "settings").write_text(f"[default]\n{lines}")


@pytest.mark.slow
@pytest.mark.parametrize(("command", "runs"), [("offline", 1), ("disabled", 0)])
def test_a_stored_mode_keeps_a_logged_in_user_off_the_server(server, command, runs):
    subprocess.run([sys.executable, "-m", "wandb", command], check=True, capture_output=True)
    run(*FIT, env={"WANDB_API_KEY": KEY}).succeeded()
    assert len(list(Path("run").glob("wandb/*run-*-*"))) == runs
    assert server.requests == []


@pytest.mark.parametrize("where", ["nowhere", "variable", "netrc", "settings", "identity token"])
def test_every_login_that_wandb_accepts_is_found(server, monkeypatch, where):
    if where == "variable":
        monkeypatch.setenv("WANDB_API_KEY", KEY)
    elif where == "netrc":
        host = f"127.0.0.1:{server.server_port}"
        Path("netrc").write_text(f"machine {host}\n  login user\n  password {KEY}\n")
    elif where == "settings":
        store("config", api_key=KEY)
    elif where == "identity token":
        Path("token").write_text("token")
        monkeypatch.setenv("WANDB_IDENTITY_TOKEN_FILE", str(Path("token").absolute()))
    assert wandb_account.why_offline(5) == ("no API key" if where == "nowhere" else "")


@pytest.mark.slow
def test_the_flag_beats_a_stored_mode_and_the_last_uploads_have_a_time_limit(server):
    store("wandb", mode="offline", project="stored")
    began = time.monotonic()
    result = run(*FIT, "--wandb.mode=online", "--wandb.timeout=3", env={"WANDB_API_KEY": KEY})
    assert time.monotonic() - began < 30
    assert harness.summary("run")["wandb"]["where"].startswith(os.environ["WANDB_BASE_URL"])
    assert "Warning: W&B's record of the run is incomplete" in result.succeeded().err


def test_a_servers_password_is_not_shown():
    address = f"http://ada:secret@127.0.0.1:{harness.free_port()}"
    result = run(*FIT, env={"WANDB_BASE_URL": address, "WANDB_API_KEY": KEY}).succeeded()
    assert "is not answering" in result.err
    assert "secret" not in result.err + result.out + Path("run/summary.json").read_text()


def test_a_helper_that_cannot_start_is_a_warning(monkeypatch):
    def fail(**settings):
        raise wandb.errors.WandbCoreNotAvailableError("no helper")

    monkeypatch.setattr(wandb, "init", fail)
    assert "Warning: W&B could not start (no helper)" in run(*FIT).succeeded().err


def test_a_setting_that_wandb_refuses_is_the_users_error():
    run(*FIT, "--wandb.project=a/b").refused("W&B could not start")
