"""`history.json`: every training epoch, every validation pass, and every batch of each."""

import json
import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import mean
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from leyden import ranks
from leyden.callbacks.recording import record
from leyden.io import files, ownership
from leyden.io.run_folder import RunFolder
from leyden.protocols import KeepsHistory
from leyden.training import clock, replicas

log = logging.getLogger(__name__)
_is_history = ownership.begins_with('{"mean_epoch_seconds"')
# Losses are summed in fixed point, since whole numbers add up alike in any order.
_LOSS_SCALE = 2**24


class History(pl.Callback):
    """Writes history.json, and logs `train/batch_seconds` and `train/epoch_seconds`.

    The module must follow `leyden.protocols.KeepsHistory`. Times are this rank's, with loading
    and without validation. The history travels in checkpoints, so a resumed run continues it.
    """

    _steps: int  # of the epoch so far
    _seconds: float

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        assert isinstance(pl_module, KeepsHistory), "History needs a module that keeps one."
        self._module: KeepsHistory = pl_module
        if stage == "fit":
            self._rows: dict[str, list[dict[str, Any]]] = {"epochs": [], "validations": []}
            self._unlogged: dict[str, list[float]] = defaultdict(list)
            self._accumulating = 0  # examples that await their update, and so have no loss yet
            self._begin_epoch()

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        folder = RunFolder(Path(trainer.default_root_dir))
        path = folder.history
        if not folder.last.exists():
            ownership.require_replaceable(path, _is_history, "a run's history", "--run_dir")
        elif ranks.is_first_process():
            ownership.make_way(path, _is_history)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._mark = time.perf_counter()

    def on_train_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
    ) -> None:
        if replicas.place(trainer).leads:
            self._add(trainer, outputs)
        before, self._mark = self._mark, time.perf_counter()
        self._steps, self._seconds = self._steps + 1, self._seconds + self._mark - before
        self._unlogged["train/batch_seconds"].append(self._mark - before)
        # Not `on_train_epoch_end`, which comes after this step's row of metrics has been logged.
        if trainer.global_step % clock.steps_per_epoch(trainer) == 0:
            self._unlogged["train/epoch_seconds"].append(self._seconds)
            self._rows["epochs"].append(self._epoch_so_far(trainer))
            self._begin_epoch()
            self._write(trainer)
        if clock.is_log_step(trainer):
            record(trainer, {name: mean(times) for name, times in self._unlogged.items()})
            self._unlogged.clear()

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._rows["validations"].append(_position(trainer) | self._module.validation_history())
            self._write(trainer)
            self._mark = time.perf_counter()

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._write(trainer)
        if (seconds := self._mean_epoch_seconds()) is not None:
            log.info("An epoch took %.1f s on average, leaving out the first.", seconds)

    def on_save_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        so_far = [self._sums_over_ranks(), self._steps, self._seconds]
        checkpoint["history"] = {"rows": json.dumps(self._rows), "epoch_so_far": so_far}

    def on_load_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if saved := checkpoint.get("history"):  # a trainer made in Python may have kept none
            self._rows = json.loads(saved["rows"])
            self._restored, self._steps, self._seconds = saved["epoch_so_far"]

    def _begin_epoch(self) -> None:
        # Examples, their scaled loss, and how many were right by each accuracy.
        self._restored = [0] * (2 + len(self._module.history_accuracies))
        self._sums: Tensor | None = None  # stays on the device, so that a step need not wait
        self._steps, self._seconds = 0, 0.0

    def _add(self, trainer: pl.Trainer, outputs: Mapping[str, Any]) -> None:
        self._accumulating += outputs["counts"]["samples"]
        if outputs.get("loss") is None:
            return
        # Lightning has divided an automatic loss by the number of accumulated batches.
        loss = outputs["loss"].detach().float() * (_LOSS_SCALE * trainer.accumulate_grad_batches)
        accuracies = [outputs["means"][name] for name in self._module.history_accuracies]
        means = torch.stack([torch.ones_like(loss), loss, *accuracies])
        sums, self._accumulating = (means * self._accumulating).round().long(), 0
        self._sums = sums if self._sums is None else self._sums + sums

    def _sums_over_ranks(self) -> list[int]:
        shares = ranks.gather(None if self._sums is None else self._sums.tolist())
        return [sum(x) for x in zip(self._restored, *filter(None, shares), strict=True)]

    def _epoch_so_far(self, trainer: pl.Trainer) -> dict[str, Any]:
        count, loss, *right = self._sums_over_ranks()
        names = self._module.history_accuracies
        sums = {"loss": loss / _LOSS_SCALE, **dict(zip(names, right, strict=True))}
        return {
            **_position(trainer),
            "whole": trainer.global_step % clock.steps_per_epoch(trainer) == 0,
            self._module.history_unit: count,
            **{name: total / count for name, total in sums.items() if count},
            "seconds": self._seconds,
            "batch_seconds": self._seconds / self._steps,
        }

    def _mean_epoch_seconds(self) -> float | None:
        """The first epoch is left out, since it also warms caches up."""
        later = [row["seconds"] for row in self._rows["epochs"][1:]]
        return mean(later) if later else None

    def _write(self, trainer: pl.Trainer) -> None:
        """Write the file on rank 0, with any part of an epoch last. Every rank must call it."""
        epochs = self._rows["epochs"] + ([self._epoch_so_far(trainer)] if self._steps else [])
        whole = {"mean_epoch_seconds": self._mean_epoch_seconds(), **self._rows, "epochs": epochs}
        if ranks.is_first_process():
            path = RunFolder(Path(trainer.default_root_dir)).history
            try:
                files.write_text(path, json.dumps(whole) + "\n")
            except OSError as error:  # the next checkpoint has it all, and must still be saved
                log.warning("%s could not be written: %s.", path, error.strerror)


def _position(trainer: pl.Trainer) -> dict[str, Any]:
    step = trainer.global_step
    return {"epoch": math.ceil(step / clock.steps_per_epoch(trainer)), "step": step}
