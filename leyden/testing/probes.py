"""Callbacks that break a run, and that watch one. Neither has settings that resuming compares."""

import os
import signal
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch

from leyden.errors import LeydenError
from leyden.training import sharding


class Fault(pl.Callback):
    """Does what FAULT=kind:step:rank says: crash, nan, full, or a signal's name."""

    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        kind, step, rank = os.environ.get("FAULT", "none:0:0").split(":")
        if (trainer.global_step + 1, trainer.global_rank) != (int(step), int(rank)):
            return
        if kind == "crash":
            raise LeydenError("Crashed on purpose.")
        if kind == "nan":
            next(pl_module.parameters()).data.fill_(float("nan"))
        elif kind == "full":  # the next save goes to a device that is always full
            folder = Path(trainer.default_root_dir, "checkpoints")
            (folder / f".last.ckpt.{os.getpid()}.partial").symlink_to("/dev/full")
        elif kind.startswith("group-"):
            os.killpg(0, signal.Signals[kind.removeprefix("group-")])
        else:
            os.kill(os.getpid(), signal.Signals[kind])


class Witness(pl.Callback):
    """Saves what each rank saw, in the folder that WITNESS names."""

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.seen: dict[str, Any] = {"batches": [], "noise": [], "threads": torch.get_num_threads()}
        held = sum(sharding.local(p).numel() for p in pl_module.parameters())
        self.seen["share"] = held / sum(p.numel() for p in pl_module.parameters())

    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        self.seen["batches"].append(repr(batch))
        self.seen["noise"].append(torch.initial_seed())

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if "WITNESS" in os.environ:
            whole = self.seen["share"] == 1
            self.seen["weights"] = [p.detach() for p in pl_module.parameters() if whole]
            torch.save(self.seen, Path(os.environ["WITNESS"], f"rank{trainer.global_rank}.pt"))


FAULTS = [f"--trainer.callbacks+={__name__}.Fault"]
WATCHED = [*FAULTS, f"--trainer.callbacks+={__name__}.Witness"]
