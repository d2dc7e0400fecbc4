"""How fast training goes."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
import torch

from leyden import ranks
from leyden.callbacks.recording import record
from leyden.training import clock, replicas


class Throughput(pl.Callback):
    """Logs `train/batches_per_second` over all replicas, leaving out validation.

    Each entry of a `counts` dict that `training_step` returns, such as `tokens`, becomes
    `train/<name>_per_second`. Each entry of a `seconds` dict becomes `train/time_share/<name>`.
    """

    def __init__(self) -> None:
        self.seconds = {"training": 0.0, "validation": 0.0}  # over every attempt at the run
        self._counts: Counter[str] = Counter()
        self._spent: Counter[str] = Counter()
        self._window = 0.0
        self._mark = time.perf_counter()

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
        outputs = outputs if isinstance(outputs, Mapping) else {}
        if replicas.place(trainer).leads:
            self._counts.update({"batches": 1, **outputs.get("counts", {})})
        self._spent.update(outputs.get("seconds", {}))
        logging = clock.is_log_step(trainer)
        if logging and pl_module.device.type != "cpu":
            torch.accelerator.synchronize()
        self._window += self._spend("training")
        if logging:
            # A count may be a tensor, which has stayed on the device until now.
            mine = Counter({name: float(count) for name, count in self._counts.items()})
            total = sum(ranks.gather(mine), Counter[str]())
            amounts = {f"train/{name}_per_second": count for name, count in total.items()}
            amounts |= {f"train/time_share/{name}": x for name, x in self._spent.items()}
            record(trainer, {name: amount / self._window for name, amount in amounts.items()})
            self._counts, self._spent, self._window = Counter(), Counter(), 0.0

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if not trainer.sanity_checking:
            self._spend("validation")

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": dict(self.seconds)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds = dict(state_dict["seconds"])

    def _spend(self, activity: str) -> float:
        previous, self._mark = self._mark, time.perf_counter()
        self.seconds[activity] += self._mark - previous
        return self._mark - previous
