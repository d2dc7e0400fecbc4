"""`history.json`: every training epoch, every validation pass, and every batch of each."""

import json
import time
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from torch import Tensor

from leyden import files, ranks
from leyden.models.image import metrics
from leyden.models.image.evaluation import Scored

FILE = "history.json"


class History:
    """Travels in checkpoints. Times are this rank's, with loading and without validation."""

    def __init__(self) -> None:
        self._rows: dict[str, list[dict[str, Any]]] = {"epochs": [], "validations": []}
        # The epoch so far. The tally stays on the device, so that a step need not wait for it.
        self._tally: Tensor | None = None
        self._carried, self._steps, self._seconds = [0, 0, 0, 0], 0, 0.0
        self._mark = time.perf_counter()

    def restart_clock(self) -> None:
        self._mark = time.perf_counter()

    def add_tally(self, tally: Tensor) -> None:
        self._tally = tally if self._tally is None else self._tally + tally

    def end_step(self, step: int, per_epoch: int, last: bool) -> dict[str, float]:
        """Note the end of a batch, counted from 1, and return the times to log."""
        before, self._mark = self._mark, time.perf_counter()
        times = {"batch_seconds": self._mark - before}
        self._steps, self._seconds = self._steps + 1, self._seconds + times["batch_seconds"]
        if step % per_epoch and not last:
            return times
        sums, epochs = self._epoch_sums(), self._rows["epochs"]
        row = {"epoch": -(-step // per_epoch), "step": step, "pictures": sums[0]}
        row |= {"seconds": self._seconds, "batch_seconds": self._seconds / self._steps}  # type: ignore[dict-item]
        if epochs and epochs[-1]["epoch"] == row["epoch"]:  # a run that ended here was extended
            epochs.pop()
        epochs.append(
            {**row, **(metrics.means(sums) if sums[0] else {}), "whole": not step % per_epoch}
        )
        if step % per_epoch:
            return times
        times["epoch_seconds"] = self._seconds
        if (typical := self._mean_epoch_seconds()) is not None:
            times["mean_epoch_seconds"] = typical
        self._tally, self._carried, self._steps, self._seconds = None, [0, 0, 0, 0], 0, 0.0
        return times

    def add_validation(self, step: int, per_epoch: int, scored: Scored) -> None:
        batches = [
            {"batch": number + 1, "pictures": sums[0], **metrics.means(sums), "seconds": seconds}
            for number, sums, seconds in scored.batches
        ]
        row = {"epoch": -(-step // per_epoch), "step": step, **scored.means()}
        seconds = mean(batch.seconds for batch in scored.batches)
        self._rows["validations"].append({**row, "batch_seconds": seconds, "batches": batches})

    def write(self, folder: Path) -> None:
        contents = {"mean_epoch_seconds": self._mean_epoch_seconds(), **self._rows}
        files.write_text(folder / FILE, json.dumps(contents) + "\n")

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint needs. Every rank must call it."""
        so_far = [self._epoch_sums(), self._steps, self._seconds]
        return {"rows": json.dumps(self._rows), "epoch_so_far": so_far}

    def restore(self, state: dict[str, Any]) -> None:
        self._rows, self._tally = json.loads(state["rows"]), None
        self._carried, self._steps, self._seconds = state["epoch_so_far"]

    def _epoch_sums(self) -> list[int]:
        shares = ranks.gather([0, 0, 0, 0] if self._tally is None else self._tally.tolist())
        return torch.tensor([self._carried, *shares]).sum(0).tolist()

    def _mean_epoch_seconds(self) -> float | None:
        """The first epoch is left out, since it also warms caches up."""
        later = [row["seconds"] for row in self._rows["epochs"][1:] if row["whole"]]
        return mean(later) if later else None
