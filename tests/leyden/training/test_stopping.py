"""However a job is ended, and whatever watches it fails, the checkpoint is saved."""

import errno
import io
import os
import pickle
import signal
import sys
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import pytest
import pytorch_lightning as pl
from pytorch_lightning.loggers import CSVLogger
from torch.utils.data import DataLoader, TensorDataset, get_worker_info

import leyden
from leyden import stop_signals
from leyden.errors import Interrupted
from leyden.training import logger_failures
from tests import harness, stress
from tests.harness import FAULTS, Job, run
from tests.plugins import REGRESSION, PlainPoints, Points, Regression, points

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="sends POSIX signals, and reads /proc"),
    pytest.mark.usefixtures("default_signals"),
]
FIT = ["fit", *REGRESSION, *FAULTS, "--checkpoint.every_n_steps=100", "--run_dir=run"]


class Broken(CSVLogger):
    def log_metrics(self, *args, **kwargs):
        raise ConnectionError("https://ada:secret@127.0.0.1/track is down")

    save = finalize = log_hyperparams = log_metrics


class Chatty(pl.Callback):
    """Prints as a user's code does, and more than a pipe holds."""

    def on_train_batch_end(self, *args):
        print("x" * 20_000, flush=True)


class Impatient(pl.Callback):
    def on_train_batch_start(self, trainer, *args):
        if trainer.global_step == 5:
            signal.raise_signal(signal.SIGINT)
            time.sleep(float(os.environ["PAUSE"]))
            signal.raise_signal(signal.SIGINT)


class Clumsy(Regression):
    def score_protocol(self):
        return {}

    def sample_outputs(self):
        raise KeyError("sample")


class PointsWithWorkers(PlainPoints):
    def train_dataloader(self):
        return DataLoader(
            TensorDataset(*points(400, 0)), batch_size=8, num_workers=1, worker_init_fn=_mark
        )


def _mark(worker):
    Path(f"worker-{get_worker_info().id}").touch()


def saved_step():
    return harness.load("run")["global_step"]


def held_at(step, *command, env=None, **options):
    """Return a job that has stopped itself as it began a step."""
    job = Job(*command, env={"FAULT": f"SIGSTOP:{step}:0", **(env or {})}, **options)
    job.wait_until(lambda: "(stopped)" in Path(f"/proc/{job.process.pid}/status").read_text())
    return job


@pytest.mark.parametrize("name", ["SIGQUIT", "SIGXCPU", "SIGUSR2", "SIGPWR"])
def test_other_signals_save(name):
    assert run(*FIT, env={"FAULT": f"{name}:7:0"}).status == 128 + signal.Signals[name]
    assert saved_step() == 7


def test_an_ignored_sighup_stays_ignored():
    with stop_signals.handled([signal.SIGHUP], signal.SIG_IGN):
        run(*FIT, env={"FAULT": "SIGHUP:7:0"}).succeeded()
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    assert saved_step() == 12


def test_a_repeated_signal_does_not_cut_the_closing_short(monkeypatch):
    from leyden.cli import report

    write = report.write_for
    monkeypatch.setattr(
        report, "write_for", lambda *args: (signal.raise_signal(signal.SIGXCPU), write(*args))
    )
    assert "after step 7" in run(*FIT, env={"FAULT": "SIGXCPU:7:0"}).err
    assert Path("run/report.html").exists()


@pytest.mark.parametrize(("pause", "step"), [(0, 6), (0.3, 4)], ids=["echo", "pressed again"])
def test_only_a_real_second_ctrl_c_quits_without_saving(pause, step):
    assert (
        run(*FIT, f"--trainer.callbacks+={__name__}.Impatient", env={"PAUSE": pause}).status == 130
    )
    assert saved_step() == step


def test_from_python_sighup_saves_and_a_dead_terminal_does_no_harm(monkeypatch):
    class Gone(io.StringIO):
        def write(self, text):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setenv("FAULT", "SIGHUP:3:0")
    config = {"model": Regression, "data": Points, "trainer.max_steps": 5}
    settings = {"trainer.callbacks": ["tests.plugins.Fault", f"{__name__}.Chatty"]}
    with redirect_stdout(Gone()) as out, redirect_stderr(Gone()):
        with pytest.raises(Interrupted, match="SIGHUP stopped the run after step 3"):
            leyden.fit(config, settings, run_dir="run")
        assert leyden.fit(config, settings, run_dir="run").verdict == "ok"
        assert sys.stdout is out
    assert signal.getsignal(signal.SIGHUP) == signal.SIG_DFL


def test_a_failing_logger_is_one_warning():
    broken = [f"--trainer.logger={__name__}.Broken", "--trainer.logger.save_dir=theirs"]
    result = run(*FIT, *broken, env={"FAULT": "SIGTERM:7:0"})
    assert (result.status, saved_step()) == (143, 7)
    assert result.err.count("Warning: Broken failed") == 1
    assert "127.0.0.1/track is down" in result.err
    assert "secret" not in result.err
    run(*FIT, *broken).succeeded()
    assert len(harness.metrics("run")) == 6


def test_a_guarded_logger_keeps_its_class_and_can_be_pickled():
    logger = Broken("theirs")
    logger_failures.forgive([logger])
    copy = pickle.loads(pickle.dumps(logger))
    assert type(copy) is Broken
    assert copy.log_metrics({"a": 1}) is None


def test_failing_samples_do_not_cost_the_checkpoint():
    result = run("fit", f"--model={__name__}.Clumsy", *FIT[2:]).succeeded()
    assert "KeyError('sample')" in result.err
    assert saved_step() == 12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ends", "number"),
    [(os.pipe, signal.SIGINT), (os.openpty, signal.SIGHUP), (os.pipe, 0), (os.openpty, 0)],
    ids=["ctrl-c on tee", "closed terminal", "head", "disowned"],
)
def test_a_lost_display(ends, number):
    reader, writer = ends()
    job = held_at(7, *FIT, display=writer)
    os.close(reader)
    os.close(writer)
    job.signal_all(number)
    job.signal_all(signal.SIGCONT)
    assert (job.result().status, saved_step()) == ((128 + number, 7) if number else (0, 12))
    assert Path("run/report.html").exists()


@pytest.mark.slow
def test_a_pager_that_has_stopped_reading_does_not_hold_up_the_save():
    reader, writer = os.pipe()
    job = Job(*FIT, f"--trainer.callbacks+={__name__}.Chatty", display=writer)
    job.wait_until(lambda: stress.logged_step(Path("run")) >= 1)
    time.sleep(0.5)
    job.process.terminate()
    assert job.result(timeout=30).status == 143
    assert saved_step() == 4
    os.close(reader)
    os.close(writer)


@pytest.mark.slow
def test_commands_whose_output_is_their_result_end_with_141():
    run(*FIT).succeeded()
    reader, writer = os.pipe()
    os.close(reader)
    saved = ["--ckpt_path=run/checkpoints/best.ckpt", "--allow_import=tests"]
    assert harness.spawn("predict", *saved, stdin="1 2 3 4\n", display=writer).status == 141
    assert harness.spawn("validate", *saved, "--output=scores.json", display=writer).status == 141
    assert "val/loss" in Path("scores.json").read_text()
    os.close(writer)


@pytest.mark.slow
@pytest.mark.parametrize(("number", "ending"), [(signal.SIGTERM, (143, 4)), (0, (0, 12))])
def test_the_death_of_wandbs_helper_and_a_signal_to_a_plain_loaders_worker(number, ending):
    command = [FIT[0], FIT[1], f"--data={__name__}.PointsWithWorkers", *FIT[3:]]
    job = held_at(4, *command, env={"WANDB_MODE": "offline"})
    everyone = stress.family(job.process.pid)
    (helper,) = (x for x in everyone if "wandb-core" in Path(f"/proc/{x}/comm").read_text())
    os.kill(helper, signal.SIGKILL)
    for pid in everyone:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    time.sleep(0.3)
    job.process.send_signal(signal.SIGCONT)
    result = job.result(timeout=60)
    assert (result.status, saved_step()) == ending, result.err
    assert "Warning: W&B's record of the run is incomplete" in result.err
    assert "Traceback" not in result.err
    assert Path("worker-0").exists()
