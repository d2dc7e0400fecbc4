"""`history.json`: every training epoch, every validation pass, and every batch of each."""

import json
import time
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from torch import Tensor

from leyden import ranks
from leyden.errors import require
from leyden.io import files
from leyden.models.image import metrics
from leyden.models.image.evaluation import Scored

FILE = "history.json"


def require_free(folder: Path) -> None:
    """Refuse to replace a file that is not an earlier history."""
    path = folder / FILE
    require(
        not path.exists() or path.read_bytes().startswith(b'{"mean_epoch_seconds"'),
        f"{path} exists and is not a run's history; choose another --run_dir.",
    )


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

    def end_step(self, step: int, per_epoch: int) -> dict[str, float]:
        """Note the end of a batch, counted from 1, and return the times to log."""
        before, self._mark = self._mark, time.perf_counter()
        times = {"batch_seconds": self._mark - before}
        self._steps, self._seconds = self._steps + 1, self._seconds + times["batch_seconds"]
        if step % per_epoch == 0:
            times["epoch_seconds"] = self._seconds
            self._rows["epochs"].append(self._epoch_so_far(step, per_epoch))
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

    def write(self, folder: Path, step: int, per_epoch: int) -> None:
        """Write the file on rank 0, with any part of an epoch last. Every rank must call it."""
        epochs = self._rows["epochs"] + (
            [self._epoch_so_far(step, per_epoch)] if self._steps else []
        )
        contents = {"mean_epoch_seconds": self.mean_epoch_seconds(), **self._rows, "epochs": epochs}
        if ranks.is_first_process():
            files.write_text(folder / FILE, json.dumps(contents) + "\n")

    def mean_epoch_seconds(self) -> float | None:
        """The first epoch is left out, since it also warms caches up."""
        later = [row["seconds"] for row in self._rows["epochs"][1:]]
        return mean(later) if later else None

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

    def _epoch_so_far(self, step: int, per_epoch: int) -> dict[str, Any]:
        sums = self._epoch_sums()
        return {
            "epoch": -(-step // per_epoch),
            "step": step,
            "whole": step % per_epoch == 0,
            "pictures": sums[0],
            **(metrics.means(sums) if sums[0] else {}),
            "seconds": self._seconds,
            "batch_seconds": self._seconds / self._steps,
        }
