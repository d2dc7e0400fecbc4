"""Progress on standard error: bars on a terminal, and plain lines in a log file."""

import math
import time
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import ProgressBar
from rich import progress as bars
from rich.console import Console

from leyden.io.metric_names import baseline_name
from leyden.protocols import StepEnd
from leyden.training import clock

_SECONDS_BETWEEN_LINES = 30


class Progress(ProgressBar):
    """One bar for the whole run. Lightning's show epochs, and write to standard output."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bars: bars.Progress | None = None
        self._tasks: dict[str, bars.TaskID] = {}
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._last_line = time.monotonic()

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def print(self, *args: Any, **kwargs: Any) -> None:
        if self._enabled:
            self._console.print(*args, **kwargs)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._last_line = time.monotonic()
        self._begin("Training", clock.total_steps(trainer), trainer.global_step)

    def on_step_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, end: StepEnd) -> None:
        metrics = trainer.callback_metrics
        shown = [name for name in ("train/loss", *trainer.progress_bar_metrics) if name in metrics]
        if end.validated:
            shown += [name for name in metrics if name.startswith("val") and name.count("/") < 2]
        note = "  ".join(_figure(name, metrics) for name in dict.fromkeys(shown))
        if self._bars is not None:
            self._bars.update(self._tasks["Training"], completed=trainer.global_step)
            if not end.validated:
                self._bars.update(self._tasks["Training"], note=note)
        overdue = time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES
        if end.validated or (self._bars is None and overdue):
            self.print(f"step {trainer.global_step}/{clock.total_steps(trainer) or '?'}  {note}")
            self._last_line = time.monotonic()

    def on_validation_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if not trainer.sanity_checking:
            self._begin("Scoring", sum(trainer.num_val_batches))

    def on_test_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._begin("Scoring", sum(trainer.num_test_batches))

    def on_predict_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._begin("Predicting", None)

    def on_validation_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self._advance("Scoring", 1)

    def on_test_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self._advance("Scoring", 1)

    def on_predict_batch_end(self, trainer: pl.Trainer, _: Any, outputs: Any, *args: Any) -> None:
        self._advance("Predicting", len(outputs) * trainer.world_size)

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._bars is not None and "Scoring" in self._tasks:
            self._bars.remove_task(self._tasks.pop("Scoring"))

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        if self._bars is not None:
            self._bars.stop()
        self._bars, self._tasks = None, {}

    def on_exception(self, *args: Any) -> None:
        self.teardown()

    def _begin(self, name: str, total: float | None, done: int = 0) -> None:
        if not (self._enabled and self._console.is_terminal):
            return
        if self._bars is None:
            self._bars = bars.Progress(
                bars.TextColumn("{task.description}"),
                bars.BarColumn(),
                bars.MofNCompleteColumn(),
                bars.TimeElapsedColumn(),
                bars.TimeRemainingColumn(),
                bars.TextColumn("{task.fields[note]}", markup=False),
                console=self._console,
                transient=True,
                redirect_stdout=False,
                refresh_per_second=2,
            )
            self._bars.start()
        total = None if total == math.inf else total
        self._tasks[name] = self._bars.add_task(name, total=total, completed=done, note="")

    def _advance(self, name: str, amount: int) -> None:
        if self._bars is not None and name in self._tasks:
            self._bars.advance(self._tasks[name], amount)


def _figure(name: str, metrics: Mapping[str, Any]) -> str:
    baseline = metrics.get(baseline_name(name))
    beside = "" if baseline is None else f" (baseline {float(baseline):.4g})"
    return f"{name} {float(metrics[name]):.4g}{beside}"
