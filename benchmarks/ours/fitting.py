"""Runs the real `fit` command, with a stopwatch among its callbacks."""

import json
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch

import leyden.cli.commands  # so that no clock counts the imports
from benchmarks.worker import peak_megabytes
from leyden.training import clock

Flags = Mapping[str, Any]
UNSCORED: Flags = {"trainer.limit_val_batches": 0, "checkpoint.monitor": "train/loss"}
_READINGS = Path("stopwatch.json")


class Stopwatch(pl.Callback):
    """Notes when training starts and ends, and what it does after `warm_up` steps."""

    def __init__(self, warm_up: int = 0) -> None:
        self.warm_up, self.counts = warm_up, Counter[str]()
        self.readings: dict[str, Any] = {}

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.readings["megabytes_at_start"] = peak_megabytes()
        self.readings["started"] = self.readings["warm"] = _now(pl_module)

    def on_train_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
    ) -> None:
        if trainer.global_step == self.warm_up:
            self.readings["warm"] = _now(pl_module)
        elif trainer.global_step > self.warm_up:
            self.counts.update({"steps": 1, **outputs["counts"]})
        if clock.is_last_step(trainer):
            self.readings |= {"ended": _now(pl_module), "megabytes": peak_megabytes()}
            self.readings["counts"] = {name: float(x) for name, x in self.counts.items()}
            self.readings["parameters"] = sum(each.numel() for each in pl_module.parameters())
            _READINGS.write_text(json.dumps(self.readings))


def command(name: str, flags: Flags) -> None:
    """Run a command in this process, and end the process if it fails."""
    if status := leyden.cli.main([name, *(f"--{key}={x}" for key, x in flags.items())]):
        raise SystemExit(status)


def length(count: int) -> Flags:
    """Return flags for a run of this length, whatever its recipe says, that validates once."""
    return {
        "trainer.max_steps": count,
        "trainer.max_epochs": -1,
        "trainer.val_check_interval": count,
    }


def timed(flags: Flags, warm_up: int = 0) -> dict[str, Any]:
    """Fit into `run`, with no tracker, as the peers have none.

    Returns:
        `preparing`, the seconds before the first step; `seconds`, those to the end of the last;
        the `rates` of what the steps count; peak memory then and at the start; and the `scores`.
    """
    watch = {"class_path": f"{__name__}.Stopwatch", "init_args": {"warm_up": warm_up}}
    fixed = {"run_dir": "run", "wandb.mode": "disabled", "trainer.callbacks+": json.dumps(watch)}
    began = time.perf_counter()
    command("fit", {**flags, **fixed})
    found = json.loads(_READINGS.read_text())
    started, warm, ended = (found.pop(name) for name in ("started", "warm", "ended"))
    return found | {
        "preparing": started - began,
        "seconds": ended - began,
        "rates": {name: count / (ended - warm) for name, count in found.pop("counts").items()},
        "scores": json.loads(Path("run/summary.json").read_text())["best"].get("scores", {}),
    }


def speed(flags: Flags, warm_up: int, steps: int) -> dict[str, Any]:
    """Time some steps of a recipe, without validation."""
    found = timed({**flags, **length(warm_up + steps), **UNSCORED}, warm_up)
    used = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else 0
    return found | {"device_megabytes": used / 2**20}


def gpu() -> dict[str, str]:
    return {"name": torch.cuda.get_device_name() if torch.cuda.is_available() else ""}


def train(folder: str, flags: Flags) -> None:
    """Leave a trained model in a folder, as `model.ckpt`."""
    command("fit", {**flags, "run_dir": "run", "wandb.mode": "disabled"})
    Path("run/checkpoints/best.ckpt").rename(Path(folder, "model.ckpt"))


def _now(module: pl.LightningModule) -> float:
    if module.device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()
