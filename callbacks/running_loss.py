"""The training loss, averaged over batches and ranks."""

from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from leyden import ranks
from leyden.callbacks.recording import record
from leyden.training import clock


class RunningLoss(pl.Callback):
    """Logs `train/loss`, the mean since the previous row.

    Each entry of a `losses` dict that `training_step` returns becomes `train/loss/<name>`, and
    each entry of a `means` dict `train/<name>`.
    """

    def __init__(self) -> None:
        # Sums stay on the device until they are logged, so that a step need not wait for them.
        self._sums: dict[str, tuple[Tensor | float, int]] = {}
        self._means: dict[str, float] = {}
        self._restored: list[dict[str, tuple[float, int]]] = []

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        same_ranks = len(self._restored) == trainer.world_size
        self._sums = dict(self._restored[trainer.global_rank]) if same_ranks else {}
        # A monitor may look at the loss before the next row is logged.
        trainer.callback_metrics.update({name: torch.tensor(x) for name, x in self._means.items()})

    def on_train_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
    ) -> None:
        outputs = outputs if isinstance(outputs, Mapping) else {"loss": outputs}
        losses = {f"train/loss/{name}": x for name, x in outputs.get("losses", {}).items()}
        losses |= {f"train/{name}": x for name, x in outputs.get("means", {}).items()}
        if outputs.get("loss") is not None:
            # Lightning has divided an automatic loss by the number of accumulated batches.
            losses = {"train/loss": outputs["loss"] * trainer.accumulate_grad_batches, **losses}
        for name, loss in losses.items():
            total, count = self._sums.get(name, (0.0, 0))
            self._sums[name] = (total + loss.detach().float().mean(), count + 1)
        if clock.is_log_step(trainer):
            shares, self._sums = self.state_dict()["ranks"], {}
            means = {}
            for name in dict.fromkeys(name for share in shares for name in share):
                totals, counts = zip(*(s[name] for s in shares if name in s), strict=True)
                means[name] = sum(totals) / sum(counts)
            self._means |= means
            record(trainer, means)

    def state_dict(self) -> dict[str, Any]:
        mine = {name: (float(total), count) for name, (total, count) in self._sums.items()}
        return {"ranks": ranks.gather(mine), "means": dict(self._means)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._restored, self._means = state_dict["ranks"], state_dict["means"]
