"""`leyden.fit`."""

import io
import json
import logging
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch

import leyden
from leyden.cli import commands, python_values
from leyden.cli.request import Request
from leyden.io.run_folder import RunFolder
from tests import harness
from tests.plugins import PlainPoints, Regression

SMALL = {"model.dim": 16, "trainer.max_steps": 4, "trainer.val_check_interval": 2}
PLUGIN = {"model": Regression, "data": PlainPoints, "trainer.max_steps": 5}


class PressCtrlC(pl.Callback):
    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 2 and trainer.is_global_zero:
            os.kill(int(os.environ["CALLER"]), signal.SIGINT)


def process_state():
    logs = map(logging.getLogger, ("", "leyden", "pytorch_lightning", "lightning_fabric"))
    return {
        "signals": [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1))],
        "logs": [(log.level, log.propagate, list(log.handlers)) for log in logs],
        "path": list(sys.path),
        "environment": dict(os.environ),
        "random": (random.getstate(), np.random.get_state()[1].tolist()),
        "torch": (torch.get_rng_state().tolist(), torch.are_deterministic_algorithms_enabled()),
    }


def test_it_makes_the_commands_run_and_leaves_the_process_alone():
    settings = {"data.root": harness.write_graph("facts.tsv", 40), **SMALL}
    settings |= {"data.val_fraction": 0.2, "seed_everything": 3}
    before = process_state()
    run = leyden.fit("kg.yaml", {**settings, "trainer.deterministic": True}, run_dir="python")
    scores, model = run.test(), run.load()
    assert process_state() == before

    harness.run("fit", "--config=kg.yaml", *harness.flags(settings), "--run_dir=cli").succeeded()
    harness.assert_same_run(run.folder, "cli")
    assert run.folder == Path("python").absolute()
    assert run.scores == harness.summary("cli")["best"]["scores"]
    harness.run("test", "--ckpt_path=cli/checkpoints/best.ckpt", "--output=s.json").succeeded()
    assert scores == json.loads(Path("s.json").read_text())
    assert run.validate()["val/mrr"] == pytest.approx(run.scores["val/mrr"])
    assert len(model.predict(["n1\tnext\t?"])) == 1


def test_a_repeat_returns_the_finished_run_even_in_a_notebooks_thread(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["ipykernel_launcher.py", "-f", "kernel.json"])
    with (
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(leyden.fit, PLUGIN).result()
        written = RunFolder(first.folder).last.stat().st_mtime_ns
        assert leyden.fit(PLUGIN, run_dir=first.folder) == first
        assert first.validate() == pytest.approx(first.scores)
    assert RunFolder(first.folder).last.stat().st_mtime_ns == written
    longer = leyden.fit([], {"trainer.max_steps": 7}, run_dir=first.folder, allow_import="tests")
    assert harness.summary(longer.folder)["step"] == 7


def test_a_class_from_a_notebook_is_trained_scored_and_loaded(monkeypatch):
    cell = {"__name__": "__main__", "Regression": Regression}
    exec(
        "class Mine(Regression):\n"
        "    def __init__(self, extra: int = 1, **kwargs):\n"
        "        super().__init__(**kwargs)\n",
        cell,
    )
    monkeypatch.setattr(sys.modules["__main__"], "Mine", cell["Mine"], raising=False)
    settings = {"model.extra": 2, "model.lr": 0.01, **PLUGIN, "model": cell["Mine"]}
    run = leyden.fit([], settings, run_dir="run")
    assert leyden.fit([], settings, run_dir="run") == run
    assert run.validate() == pytest.approx(run.scores)
    assert type(run.load()) is cell["Mine"]
    with pytest.raises(leyden.UserError, match="Move it to a module"):
        leyden.fit([], {**settings, "trainer.devices": 2})


def test_python_values_arrive_as_meant():
    settings = {
        "data.langs": ("no", "007"),
        "data.root": Path("7"),
        "data.vocab_size": np.int64(300),
        "data.pin_memory": np.False_,
        "model.dropout": np.float32(0.1),
        "model.lr": 1e-5,
        "model.noise": {"drop": 0.25},
        "lambdas.schedules": {"label_smoothing": "0:0.2,100%:0"},
        "checkpoint.monitor": None,
        "trainer.gradient_clip_val": float("inf"),
        "wandb.name": "007",
        "wandb.group": "no",
        "wandb.entity": "None",
        "wandb.project": "1e3",
        "wandb.tags": ["None", "1", "a: b", "é", "null"],
    }
    arguments = python_values.config_arguments(Path("nmt.yaml")) + python_values.flags(settings)
    with commands.parsed(Request.read("fit", arguments)) as cli:
        config = cli.resolved()
    data, model = config["data"]["init_args"], config["model"]["init_args"]
    assert (data["langs"], data["root"]) == (["no", "007"], str(Path("7").absolute()))
    assert (data["vocab_size"], data["pin_memory"]) == (300, False)
    assert (model["dropout"], model["lr"], model["noise"]["drop"]) == (0.1, 1e-5, 0.25)
    assert config["lambdas"]["schedules"] == settings["lambdas.schedules"]
    assert config["checkpoint"]["monitor"] is None
    assert config["trainer"]["gradient_clip_val"] == float("inf")
    for name in ("name", "group", "entity", "project", "tags"):
        assert config["wandb"][name] == settings[f"wandb.{name}"]


@pytest.mark.parametrize(
    ("config", "settings", "words"),
    [
        ("gk.yaml", None, "Did you mean kg.yaml"),
        (None, None, "give a recipe's name"),
        (PLUGIN, {"model.lrr": 1}, "Did you mean model.lr"),
        (PLUGIN, {"help": True}, "no setting help"),
        (PLUGIN, ["model.lr"], "must be a mapping"),
        (PLUGIN, {"trainer.callbacks": [pl.Callback()]}, "Callback object"),
        (PLUGIN, {"model": type("Nameless", (Regression,), {})}, "top level"),
        (PLUGIN, {"run_dir": "file/run"}, "is inside the file"),
    ],
)
def test_a_mistake_is_a_user_error(config, settings, words):
    Path("file").touch()
    before = process_state()
    with pytest.raises(leyden.UserError, match=words):
        leyden.fit(config, settings)
    assert process_state() == before


def test_ctrl_c_saves_and_then_stops_the_caller(monkeypatch):
    monkeypatch.setenv("CALLER", str(os.getpid()))
    monkeypatch.setattr(sys.modules["__main__"], "PressCtrlC", PressCtrlC, raising=False)
    monkeypatch.setattr(PressCtrlC, "__module__", "__main__")
    settings = {"trainer.callbacks": [PressCtrlC]}
    with pytest.raises(KeyboardInterrupt, match="after step 3"):
        leyden.fit(PLUGIN, settings, run_dir="run")
    assert harness.load("run")["global_step"] == 3
    assert harness.summary(leyden.fit(PLUGIN, settings, run_dir="run").folder)["step"] == 5


@pytest.mark.slow
def test_the_callers_wandb_run_stays_open(monkeypatch):
    import wandb

    monkeypatch.setenv("WANDB_MODE", "offline")
    try:
        with wandb.init(mode="offline") as own:
            run = leyden.fit(PLUGIN)
            assert wandb.run is own
            own.log({"after": 1})
        assert harness.summary(run.folder)["wandb"]["id"] != own.id
    finally:
        wandb.teardown()


@pytest.mark.slow
def test_several_devices_do_not_run_the_script_again():
    Path("stopper.py").write_text(
        "import os, signal, time\n"
        "import pytorch_lightning as pl\n"
        "class Stop(pl.Callback):\n"
        "    def on_train_batch_start(self, trainer, *_):\n"
        "        if trainer.global_step == 2 and trainer.is_global_zero:\n"
        "            os.killpg(int(os.environ['CALLER']), signal.SIGINT)\n"
        "            time.sleep(1)\n"
    )
    Path("script.py").write_text(
        "import os, leyden, pytest\n"
        "from tests.plugins import PlainPoints, Regression\n"
        "print('started', file=open('starts', 'a'), flush=True)\n"
        "os.environ['CALLER'] = str(os.getpid())\n"
        "config = {'model': Regression, 'data': PlainPoints}\n"
        "two = {'trainer.devices': 2, 'trainer.max_steps': 6}\n"
        "two['trainer.callbacks'] = ['stopper.Stop']\n"
        "with pytest.raises(leyden.UserError, match='is a file'):\n"
        "    leyden.fit(config, two, run_dir='starts')\n"
        "with pytest.raises(KeyboardInterrupt, match='after step 3'):\n"
        "    leyden.fit(config, two, run_dir='run')\n"
        "assert 'val/loss' in leyden.fit(config, two, run_dir='run').scores\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"],
        env={**os.environ, "PYTHONPATH": str(harness.CHECKOUT)},
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    assert done.returncode == 0, done.stderr
    assert Path("starts").read_text() == "started\n"
    assert harness.summary("run")["hardware"]["processes"] == 2


def test_importing_leyden_does_not_import_torch():
    script = "import sys, leyden; leyden.fit; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=harness.CHECKOUT, check=True)
