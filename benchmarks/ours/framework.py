"""`fit`, with its logging and W&B, beside a bare loop.

The gap is smaller than a shared machine's drift, so the two take turns within one process.
"""

import json
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl

from benchmarks.ours import arithmetic, fitting
from benchmarks.ours.bare import BareLoop

_TURN = 5  # steps
_WARM_UP = 2 * _TURN
_READINGS = Path("turns.json")


class TakeTurns(pl.Callback):
    """After each few steps of the fit, stops its clock and gives the bare loop the same steps."""

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.bare, self.turns = BareLoop(trainer), list[tuple[float, float]]()
        self.mark = time.perf_counter()

    def on_train_batch_start(self, trainer: pl.Trainer, *args: Any) -> None:
        if trainer.global_step == self.bare.steps + _TURN:
            handed_over = time.perf_counter()
            for _ in range(_TURN):
                self.bare.step()
            began, self.mark = self.mark, time.perf_counter()
            self.turns.append((handed_over - began, self.mark - handed_over))

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        flops = arithmetic.operations(self.bare.step, times=2 * _TURN)
        _READINGS.write_text(json.dumps({"turns": self.turns, "flops": flops}))


def compare(flags: fitting.Flags, runs: int, steps: int) -> dict[str, Any]:
    """Return each side's steps a second in each run, and the fit's share of the host's rate."""
    turns = {"trainer.callbacks+": f"{__name__}.TakeTurns", "run_dir": "run"}
    length = fitting.length(_WARM_UP + runs * steps + 1)
    fitting.command("fit", {**flags, **length, **fitting.UNSCORED, **turns})
    found = json.loads(_READINGS.read_text())
    timed, each = found["turns"][_WARM_UP // _TURN :], steps // _TURN
    ours, bare = (
        [each * _TURN / sum(side[run * each : (run + 1) * each]) for run in range(runs)]
        for side in zip(*timed, strict=True)
    )
    return {"ours": ours, "bare": bare, "flops": found["flops"], "peak": arithmetic.peak_rate()}
