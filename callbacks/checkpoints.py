"""The last, the best and periodic checkpoints."""

import math
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint

from leyden import ranks
from leyden.callbacks import best_checkpoint, evaluation, exhibiting
from leyden.callbacks.monitor import Mode, MonitoringCallback
from leyden.errors import require
from leyden.io.run_folder import RunFolder
from leyden.protocols import StepEnd
from leyden.training import clock


class Checkpoints(MonitoringCallback, Checkpoint):
    """Writes checkpoints/last.ckpt, best.ckpt and step-N.ckpt in the run folder.

    What the best validation showed goes in exhibits.json, for the report.

    Args:
        monitor: The metric that picks best.ckpt after each validation. With none, or with no
            validation, the final weights are the best.
        mode: Whether higher or lower is better. auto minimises losses, perplexities and errors.
        every_n_steps: The most batches between two saves of last.ckpt. It is also saved on a
            signal, at the end, and after a validation unless gradients are half accumulated.
        keep_every_n_steps: Also keep a checkpoint at each multiple of this many batches.
        keep_last: Keep only this many of those, the newest.
    """

    option = "--checkpoint"

    def __init__(
        self,
        monitor: str | None = None,
        mode: Mode = "auto",
        every_n_steps: int = 500,
        keep_every_n_steps: int | None = None,
        keep_last: int | None = None,
    ) -> None:
        super().__init__(monitor, mode)
        self.every_n_steps, self.keep_every_n_steps = every_n_steps, keep_every_n_steps
        self.keep_last = keep_last
        for name in ("every_n_steps", "keep_every_n_steps", "keep_last"):
            value = getattr(self, name)
            require(value is None or value >= 1, f"--checkpoint.{name} must be at least 1.")
        require(
            keep_every_n_steps or not keep_last,
            "--checkpoint.keep_last needs --checkpoint.keep_every_n_steps.",
        )
        self.best: dict[str, Any] = {}
        self.saved_step = 0
        self._latest: dict[str, Any] = {}
        self._settled_step = 0

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        self.folder = RunFolder(Path(trainer.default_root_dir))
        require(
            hasattr(trainer, "signals"),
            "The Checkpoints callback needs leyden.training.trainer.Trainer.",
        )

    @property
    def best_model_path(self) -> str:
        """Lets Lightning resolve `ckpt_path="best"`."""
        return str(self.folder.best) if self.best else ""

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.saved_step = self._settled_step = trainer.global_step
        if not trainer.strategy.broadcast(self.folder.best.exists()):
            self.best = {}  # a callback that is used again, in a new folder

    def on_step_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, end: StepEnd) -> None:
        # last.ckpt goes last: if the job dies in between, the step is repeated with the others.
        step = trainer.global_step
        if end.validated:
            self._latest = self._evaluation(trainer)
            score = self.score(trainer) if self.monitor else math.nan
            improved = self.improves(score, self.best.get("score"))
            if improved or "score" not in self.best:  # with no score, the last will be the best
                exhibiting.pass_on(trainer, pl_module, self.folder.write_exhibits)
            if improved:
                self.best = {"monitor": self.monitor, "score": score, **self._latest}
                trainer.save_checkpoint(self.folder.best)
        if not end.settled:
            return
        period = self.keep_every_n_steps
        if period and step // period > self._settled_step // period:
            self._save_periodic(trainer)
        self._settled_step = step
        final = clock.is_last_step(trainer)
        if final:
            self._fall_back_on_final_weights(trainer)
        overdue = step + clock.accumulation(trainer) > self.saved_step + self.every_n_steps
        if overdue or final or end.validated or end.interrupted:
            self._save_last(trainer)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # A run can also end between steps, as when its epochs run out.
        if self._fall_back_on_final_weights(trainer) or self.saved_step != trainer.global_step:
            self._save_last(trainer)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "latest": self._latest}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Here, since a run that is resumed at its last step never reaches `on_train_start`.
        best, self._latest = state_dict["best"], state_dict["latest"]
        if ranks.is_first_process():
            best = best_checkpoint.verified(self.folder, best, self)
        self.best = ranks.broadcast(best)

    def _fall_back_on_final_weights(self, trainer: pl.Trainer) -> bool:
        if "score" in self.best or self.best.get("step") == trainer.global_step:
            return False
        scored = self._latest.get("step") == trainer.global_step
        self.best = self._latest if scored else {"step": trainer.global_step, "scores": {}}
        trainer.save_checkpoint(self.folder.best)
        return True

    def _save_last(self, trainer: pl.Trainer) -> None:
        trainer.save_checkpoint(self.folder.last)
        self.saved_step = trainer.global_step

    def _save_periodic(self, trainer: pl.Trainer) -> None:
        trainer.save_checkpoint(self.folder.periodic(trainer.global_step))
        if self.keep_last and trainer.is_global_zero:
            for old in self.folder.periodic_checkpoints()[: -self.keep_last]:
                old.unlink()

    def _evaluation(self, trainer: pl.Trainer) -> dict[str, Any]:
        metrics = trainer.callback_metrics
        scores = {name: float(value) for name, value in metrics.items() if name.startswith("val")}
        described = evaluation.describe(trainer, "val", scores, self.monitor)
        return {"step": trainer.global_step, "scores": scores, **described}
