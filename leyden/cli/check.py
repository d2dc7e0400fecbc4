"""`check`: read the data and build the model, but train nothing."""

from contextlib import nullcontext, suppress
from itertools import islice
from tempfile import TemporaryDirectory

import pytorch_lightning as pl
from pytorch_lightning.utilities import CombinedLoader
from pytorch_lightning.utilities.model_helpers import is_overridden

from leyden.cli import display
from leyden.cli.fine_tuning import load_starting_weights
from leyden.cli.parser import CLI
from leyden.errors import require
from leyden.io.notes import held_back
from leyden.protocols import Checks, Findings, Streams


def run(cli: CLI) -> None:
    """Print each split's size and coverage, and any problems."""
    cli.build()
    data = cli.datamodule
    require(data is not None, "The config has no data section to check.")
    with held_back() if isinstance(data, Checks) else nullcontext():
        _dry_run(cli)
        data.trainer = None
        findings = data.check() if isinstance(data, Checks) else _count_batches(data)
    display.table(findings.rows)
    display.say("", f"Model: {sum(p.numel() for p in cli.model.parameters()):,} parameters.")
    display.say(*(f"Note: {problem}" for problem in findings.problems))
    display.say("Ready to train." if findings.problems else "No problems found.")


class _Ready(Exception):
    """Training would start now."""


class _StopBeforeTraining(pl.Callback):
    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        raise _Ready


def _dry_run(cli: CLI) -> None:
    """Go as far as the first batch, in one process, so that the start of a fit is checked too."""
    alone = {"devices": 1, "num_nodes": 1, "strategy": "auto", "enable_progress_bar": False}
    with TemporaryDirectory() as folder, suppress(_Ready):
        checks = [*load_starting_weights(cli), _StopBeforeTraining(), *cli.section_callbacks()]
        trainer = cli.make_trainer(
            checks, default_root_dir=folder, logger=False, callbacks=None, **alone
        )
        trainer.fit(cli.model, datamodule=cli.datamodule)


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
