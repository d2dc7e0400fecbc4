import http.server
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import wandb

from leyden.loggers.metrics_csv import MetricsCSV
from tests import harness
from tests.harness import FAULTS, run
from tests.plugins import REGRESSION

FIT = ["fit", *REGRESSION, *FAULTS, "--run_dir=run"]


def test_a_step_has_one_row_and_new_columns_keep_old_rows():
    logger = MetricsCSV(Path("metrics.csv"))
    for step, metrics in [
        (1, {"a": 0.123}),
        (1, {"a": 1}),
        (2, {"a": 2}),
        (2, {"=1+1": 3}),
        (3, {"a": 4}),
    ]:
        logger.log_metrics(metrics, step)
    assert Path("metrics.csv").read_text() == "step,a,'=1+1\n1,1,\n2,2,3\n3,4,\n"


def test_resuming_drops_later_and_torn_rows():
    Path("metrics.csv").write_text("step,a\n5,1\n10,2\n15,3\n2")
    MetricsCSV(Path("metrics.csv"), resumed_step=10).log_metrics({"a": 9}, 15)
    assert Path("metrics.csv").read_text() == "step,a\n5,1\n10,2\n15,9\n"


@pytest.fixture
def fresh_wandb(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    # Should a test ever go online by mistake, it finds a closed port on this machine.
    monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{harness.free_port()}")
    wandb.teardown()
    yield
    wandb.teardown()


def offline_runs():
    return sorted(Path("run/wandb").glob("offline-run-*"))


def test_with_no_key_wandb_logs_offline_and_says_how_to_sync(fresh_wandb):
    result = run(*FIT, "--wandb.project=mine").succeeded()
    assert "no API key" in result.err
    assert "wandb sync run/wandb/offline-run-*" in result.out
    inspect = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", *offline_runs()]
    records = [json.loads(line) for line in subprocess.check_output(inspect).splitlines()]
    text = json.dumps(records)
    for expected in ("mine", "val/loss", "train/loss", "trainer/global_step", "seed_everything"):
        assert expected in text


def test_a_resumed_run_keeps_its_wandb_id(fresh_wandb):
    assert run(*FIT, env={"FAULT": "crash:8:0"}).status == 1
    time.sleep(1)  # the folders are named by the second
    run(*FIT).succeeded()
    ids = [folder.name.rpartition("-")[2] for folder in offline_runs()]
    assert ids == [harness.summary("run")["wandb"]["id"]] * 2


def test_an_unreachable_server_means_offline(fresh_wandb):
    assert "is not answering" in run(*FIT, env={"WANDB_API_KEY": "0" * 40}).succeeded().err
    assert offline_runs()


@pytest.mark.parametrize("status", [401, 503])
def test_a_server_that_refuses_the_run_means_offline(fresh_wandb, status):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(status)

        def do_GET(self):
            self.send_error(404)

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            "WANDB_API_KEY": "0" * 40,
            "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        }
        began = time.monotonic()
        result = run(*FIT, "--wandb.timeout=2", env=env).succeeded()
        server.shutdown()
    assert time.monotonic() - began < 30
    assert "logged offline" in result.out
    assert offline_runs()


@pytest.mark.parametrize("off", ["--wandb.mode=disabled", "--trainer.logger=false"])
def test_local_metrics_are_kept_without_wandb(fresh_wandb, off):
    run(*FIT, off).succeeded()
    assert len(harness.metrics("run")) == 6
    assert not Path("run/wandb").exists()


def test_another_logger_is_added_to_ours():
    run(*FIT, "--trainer.logger=CSVLogger", "--trainer.logger.save_dir=theirs").succeeded()
    assert "val/loss" in next(Path("theirs").rglob("metrics.csv")).read_text()
    assert len(harness.metrics("run")) == 6
