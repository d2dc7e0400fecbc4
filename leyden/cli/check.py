"""`check`: read the data and build the model, but train nothing."""

from itertools import islice

import pytorch_lightning as pl
from pytorch_lightning.utilities import CombinedLoader
from pytorch_lightning.utilities.model_helpers import is_overridden

from leyden.cli import display
from leyden.cli.parser import CLI
from leyden.errors import require
from leyden.protocols import Checks, Findings, Streams


def run(cli: CLI) -> None:
    """Print each split's size and coverage, and any problems."""
    cli.build()
    cli.make_trainer([], logger=False, enable_checkpointing=False)
    data = cli.datamodule
    require(data is not None, "The config has no data section to check.")
    data.prepare_data()
    data.setup("fit")
    findings = data.check() if isinstance(data, Checks) else _count_batches(data)
    display.table(findings.rows)
    display.say("", f"Model: {sum(p.numel() for p in cli.model.parameters()):,} parameters.")
    display.say(*(f"Note: {problem}" for problem in findings.problems))
    display.say("Ready to train." if findings.problems else "No problems found.")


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
