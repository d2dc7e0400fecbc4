"""`check`: read the data and build the model, but keep nothing."""

import time
from contextlib import nullcontext, suppress
from itertools import islice, pairwise
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.utilities import CombinedLoader
from pytorch_lightning.utilities.model_helpers import is_overridden

from leyden.cli import display
from leyden.cli.fine_tuning import load_starting_weights
from leyden.cli.parser import CLI
from leyden.errors import require
from leyden.io.notes import held_back
from leyden.protocols import Checks, Findings, Prepares, Streams
from leyden.training import clock

_TIMED_STEPS, _TIMED_SECONDS = 8, 5


def run(cli: CLI, timed: bool = True) -> None:
    """Print each split's size and coverage, any problems, and how long an `auto` recipe takes."""
    cli.build()
    data = cli.datamodule
    require(data is not None, "The config has no data section to check.")
    with held_back() if isinstance(data, Checks) else nullcontext():
        seconds = _dry_run(cli, timed and cli.config.sizing is not None)
        data.trainer = None
        findings = data.check() if isinstance(data, Checks) else _count_batches(data)
    display.table(findings.rows)
    display.say("", f"Model: {sum(p.numel() for p in cli.model.parameters()):,} parameters.")
    display.say(*display.choices(cli.choices))
    if seconds is not None:
        display.say(f"Time: about {_roughly(seconds)} on one device, besides validation.")
    display.say(*(f"Note: {problem}" for problem in findings.problems))
    display.say("Ready to train." if findings.problems else "No problems found.")


class _Ready(Exception):
    """The dry run has gone far enough."""


class _StopEarly(pl.Callback):
    """Stops before training, or after timing a few steps.

    Attributes:
        seconds: The whole run's training at their pace, if it has a length.
    """

    def __init__(self, timing: bool) -> None:
        self.timing = timing
        self.seconds: float | None = None
        self._marks: list[float] = []
        self._preparing = 0.0

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if isinstance(pl_module, Prepares):
            self._preparing = pl_module.skip_preparation()

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if not self.timing or clock.total_steps(trainer) is None:
            raise _Ready
        trainer.limit_val_batches = 0  # a short run would validate between the timed steps
        self._marks = [time.perf_counter()]

    def on_train_batch_end(self, trainer: pl.Trainer, *args: Any) -> None:
        self._marks.append(time.perf_counter())
        steps = [end - start for start, end in pairwise(self._marks)]
        enough = len(steps) >= _TIMED_STEPS or (len(steps) > 1 and sum(steps) > _TIMED_SECONDS)
        if enough or clock.is_last_step(trainer):
            usual = median(steps[1:] or steps)  # the first also warms caches up
            self.seconds = self._preparing + usual * (clock.total_steps(trainer) or 0)
            raise _Ready


def _dry_run(cli: CLI, timed: bool) -> float | None:
    """Start a fit in one process, so that it is checked too, and perhaps time a few steps."""
    alone = {"devices": 1, "num_nodes": 1, "strategy": "auto", "enable_progress_bar": False}
    stop = _StopEarly(timed)
    with TemporaryDirectory() as folder, suppress(_Ready):
        checks = [*load_starting_weights(cli), stop, *cli.section_callbacks()]
        trainer = cli.make_trainer(
            checks, default_root_dir=folder, logger=False, callbacks=None, **alone
        )
        trainer.fit(cli.model, datamodule=cli.datamodule)
    return stop.seconds


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def _count_batches(data: pl.LightningDataModule) -> Findings:
    """Go through the loaders of a datamodule that has no `check` of its own."""
    findings = Findings()
    for split in ("train", "val", "test"):
        if is_overridden(f"{split}_dataloader", data):
            if split == "test":
                data.setup("test")
            loaders = CombinedLoader(getattr(data, f"{split}_dataloader")()).flattened
            limit = (
                data.batches_per_epoch() if split == "train" and isinstance(data, Streams) else None
            )
            batches = sum(1 for loader in loaders for _ in islice(loader, limit))
            findings.rows.append({"split": split, "batches": batches})
    return findings
