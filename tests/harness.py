"""Running the command line, in this process or in real ones, and reading what it wrote."""

import csv
import io
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import torch

from leyden.cli import main
from leyden.datamodules.samples import english_french, shapes

CHECKOUT = Path(__file__).parents[1]
PROGRAM = [sys.executable, str(CHECKOUT / "cli.py")]


def flags(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


SMALL_NMT = [
    "--config=nmt/sample-supervised.yaml",
    *flags(
        {
            "model.dim": 48,
            "model.feedforward_dim": 96,
            "model.encoder_layers": 1,
            "model.decoder_layers": 1,
            "model.lr": 0.01,
            "trainer.max_steps": 300,
            "trainer.val_check_interval": 150,
        }
    ),
]
# Learns next to nothing, but has dropout, averaging and several saves and validations.
TINY_NMT = [
    "--config=nmt/sample-supervised.yaml",
    *flags(
        {
            "model.dim": 16,
            "model.feedforward_dim": 32,
            "model.encoder_layers": 1,
            "model.decoder_layers": 1,
            "model.dropout": 0.1,
            "model.decoder_optimizer": "muon",
            "model.beam_size": 2,
            "model.max_length_ratio": 0.1,
            "data.vocab_size": 500,
            "data.batch_tokens": 200,
            "trainer.max_steps": 12,
            "trainer.val_check_interval": 4,
            "trainer.limit_val_batches": 1,
            "trainer.log_every_n_steps": 2,
            "checkpoint.every_n_steps": 3,
        }
    ),
]
_EVERY_TERM = {
    "data.dataset": "sample-unpaired",
    "data.max_held_out": 20,
    "data.terms.denoising": "all",
    "data.terms.back_translation": "all",
    "data.terms.discriminator": 1,
    "model.lambda_denoising": "0:1,100%:0.5",
    "model.lambda_back_translation": "2:0,4:1",
    "model.lambda_adversarial": 0.1,
}
# All four optimizers, parts per language, and windows of generation that straddle the saves.
TINY_UNSUPERVISED = [
    *TINY_NMT,
    *flags(
        {
            **_EVERY_TERM,
            "data.batch_tokens": 40,
            "data.terms.parallel": "en-fr",
            "data.terms.autoencoding": "en-fr-fr",
            "data.terms.language_model": 1,
            "data.terms.generate_ahead": 4,
            "model.architecture": "bilstm",
            "model.decoder_layers": 2,
            "model.sharing.decoder_layers": 1,
            "model.lambda_autoencoding": 0.5,
            "model.lambda_language_model": 0.5,
            "model.language_model.pretraining_steps": 1,
            "model.encoder_optimizer": "adam_inverse_sqrt,warmup_updates=10",
            "model.discriminator.dropout": 0.1,
            "model.discriminator.hidden_dim": 16,
            "model.generation.refresh_steps": 5,
            "model.generation.momentum": 0.5,
            "model.generation.temperature": 0.5,
            "checkpoint.monitor": "val/round_trip",
        }
    ),
]
SMALL_UNSUPERVISED = [
    *SMALL_NMT,
    *flags(
        {
            **_EVERY_TERM,
            "data.batch_tokens": 200,
            "model.lambda_denoising": "0:1,20%:0",
            "model.lambda_back_translation": "80%:0,90%:1",
            "model.sharing.encoder_layers": 0,
            "model.lexical_shortcut": True,
            "model.beam_size": 2,
            "trainer.max_steps": 150,
        }
    ),
]
SMALL_KG = [
    "--config=kg.yaml",
    *flags({"model.dim": 32, "trainer.max_steps": 300, "trainer.val_check_interval": 150}),
]
TINY_KG = [
    "--config=kg.yaml",
    *flags(
        {
            "model.dim": 16,
            "model.text.filters": 4,
            "model.dropout.entity": 0.1,
            "model.dropout.text": 0.1,
            "model.negatives.count": 32,
            "model.lambda_relation_prediction": 0.1,
            "data.batch_size": 32,
            "trainer.max_steps": 12,
            "trainer.val_check_interval": 4,
            "trainer.limit_val_batches": 1,
            "trainer.log_every_n_steps": 2,
            "checkpoint.every_n_steps": 3,
        }
    ),
]
SMALL_IMAGE = [
    "--config=image.yaml",
    *flags({"model.widths": [16, 16, 32], "data.batch_size": 64, "trainer.max_epochs": 2}),
]
TINY_IMAGE = [
    "--config=image.yaml",
    *flags(
        {
            "model.widths": [8, 8],
            "model.flip_average": True,
            "averaging.decay": 0.9,
            "data.size": 16,
            "data.max_per_class": 7,
            "data.batch_size": 8,
            "data.eval_batch_size": 70,
            "data.augment": "{crop_area: 0.5, shift: 1, flip: 0.5, blur: 0.3, mixup: 1, cutmix: 1}",
            "trainer.max_epochs": -1,
            "trainer.max_steps": 12,
            "trainer.val_check_interval": 4,
            "trainer.limit_val_batches": 1,
            "trainer.log_every_n_steps": 2,
            "checkpoint.every_n_steps": 3,
        }
    ),
]
FAULTS = ["--trainer.callbacks+=tests.plugins.Fault"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    def succeeded(self):
        assert self.status == 0, self.err
        return self

    def refused(self, *words):
        """Assert a user's error: status 2, and a short message with these words."""
        assert self.status == 2, self.err
        assert "Traceback" not in self.err
        message = self.err[self.err.index("Error: ") :]
        assert len(message) < 900, message
        for word in words:
            assert str(word) in message
        return self


def run(*arguments, stdin=b"", env=None):
    """Run a command in this process, which saves the seconds that importing torch takes."""
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        mock.patch.dict(os.environ, env or {}),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        status = main([str(argument) for argument in arguments])
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


class Job:
    """A command in a process group of its own."""

    def __init__(self, *arguments, program=PROGRAM, env=None, stdin=b""):
        self._stdin = stdin.encode() if isinstance(stdin, str) else stdin
        self.process = subprocess.Popen(
            [*program, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **{k: str(v) for k, v in (env or {}).items()}},
            start_new_session=True,
        )

    def result(self, timeout=240):
        """Wait until every process that shares the job's output has ended."""
        try:
            out, err = self.process.communicate(self._stdin, timeout)
        except subprocess.TimeoutExpired:
            self.signal_all(9)
            raise AssertionError(f"hung:\n{self.process.communicate()[1].decode()}") from None
        return Result(self.process.returncode, out.decode(), err.decode())

    def signal_all(self, number):
        os.killpg(self.process.pid, number)

    def wait_until(self, condition, timeout=120, pause=0.01):
        deadline = time.monotonic() + timeout
        while not condition():
            assert self.process.poll() is None, self.result().err
            if time.monotonic() > deadline:
                self.signal_all(9)
                raise AssertionError(f"waited in vain:\n{self.result().err}")
            time.sleep(pause)


def spawn(*arguments, **options):
    return Job(*arguments, **options).result()


def on(ranks, *arguments, **options):
    """Run on some number of ranks, in this process if one will do."""
    if ranks == 1:
        return run(*arguments, **options)
    return spawn(*arguments, f"--trainer.devices={ranks}", **options)


def side_by_side(ranks, *arguments, env=None, stdin=b""):
    """As `on`, but the ranks start together, as a cluster's do. That saves one's start-up time."""
    if ranks == 1:
        return run(*arguments, env=env, stdin=stdin)
    command, env = (
        [*arguments, f"--trainer.devices={ranks}"],
        {"MASTER_PORT": free_port(), **(env or {})},
    )
    jobs = [
        Job(*command, env={**env, "LOCAL_RANK": x}, stdin=b"" if x else stdin) for x in range(ranks)
    ]
    first, *others = (job.result() for job in jobs)
    failed = next((each for each in (first, *others) if each.status), first)
    return Result(failed.status, first.out, failed.err)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def load(folder, name="last"):
    return torch.load(Path(folder, "checkpoints", f"{name}.ckpt"), weights_only=True)


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def metrics(folder):
    with Path(folder, "metrics.csv").open(newline="") as file:
        return [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)]


def assert_same_run(folder, reference):
    """Assert equal bits in weights and optimizers, and equal metrics but for speeds."""
    for name in ("last", "best"):
        ours, theirs = load(folder, name), load(reference, name)
        assert ours["global_step"] == theirs["global_step"]
        torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)
        states = ([o["state"] for o in each["optimizer_states"]] for each in (ours, theirs))
        torch.testing.assert_close(*states, rtol=0, atol=0)
    timed = "per_second|_seconds|time_share"
    ours, theirs = (
        [{k: v for k, v in row.items() if not re.search(timed, k)} for row in metrics(each)]
        for each in (folder, reference)
    )
    assert ours == theirs
    assert summary(folder)["best"] == summary(reference)["best"]


def write_corpus(folder, sizes=None, langs=("en", "fr")):
    """Write a small parallel corpus, from the sample, under any two codes."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for split, size in (sizes or {"train": 60, "val": 6, "test": 5}).items():
        for side, lang in enumerate(langs):
            lines = [pair[side] for pair in english_french.generate()[split][:size]]
            (folder / f"{split}.{lang}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def write_graph(path, size=12):
    """Write a small graph of its own names, as one file."""
    steps = {"next": 1, "skips to": 2, "faces": size // 2}
    rows = [f"n{n}\t{name}\tn{(n + x) % size}\n" for n in range(size) for name, x in steps.items()]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(rows), encoding="utf-8")
    return Path(path)


def write_pictures(folder, count=4, classes=("circle", "star")):
    """Write a folder of the sample's kind of picture for each class, under any names."""
    for name, shape in zip(classes, shapes.CLASSES, strict=False):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            drawn = shapes.draw(name if name in shapes.CLASSES else shape, str(folder), number)
            drawn.save(Path(folder, name, f"{number}.png"))
    return Path(folder)
