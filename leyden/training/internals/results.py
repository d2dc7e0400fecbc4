"""What `self.log` accumulates: pooled over ranks in evaluation, and resumable in training."""

from typing import Any, NamedTuple

import torch
from pytorch_lightning.trainer.connectors.logger_connector.result import _ResultCollection, _Sync
from torch import Tensor

from leyden import ranks


class _Call(NamedTuple):
    """One `self.log` in an evaluation batch."""

    place: int
    fx: str
    name: str
    value: Tensor
    options: dict[str, Any]


class PooledResults(_ResultCollection):
    """Gives a value that is logged in evaluation steps the result that one process would.

    Each rank notes its calls, and at the end every rank repeats them all, in the order of their
    batches. Lightning would report rank 0's share, or with `sync_dist` count the padding too.

    Attributes:
        place: The current batch's place in its set, or None if it is padding or a repeat.
    """

    def __init__(self) -> None:
        super().__init__(training=False)
        self.place: int | None = None
        self._calls: list[_Call] = []
        self._live: set[str] = set()

    def log(self, fx: str, name: str, value: Any, **options: Any) -> None:
        super().log(fx, name, value, **options)
        pools = isinstance(value, Tensor) and options["on_epoch"] and not options["rank_zero_only"]
        if not (pools and self.batch is not None and ranks.in_process_group()):
            return
        numbered = options["add_dataloader_idx"] and self.dataloader_idx is not None
        key = f"{fx}.{name}.{self.dataloader_idx}" if numbered else f"{fx}.{name}"
        self._live.add(key)
        if self.place is not None:
            size = self._extract_batch_size(self[key], options["batch_size"], self[key].meta)
            local = {"sync_dist": True, "sync_dist_fn": _Sync.no_op, "sync_dist_group": None}
            options |= {**local, "batch_size": size}
            self._calls.append(_Call(self.place, fx, name, value.detach().clone(), options))

    def pool(self, device: torch.device) -> None:
        """Replace this rank's sums by those of the whole set. Every rank must call it."""
        while self._live:
            self[self._live.pop()].reset()
        own, self._calls = [(x.place, x._replace(value=x.value.cpu())) for x in self._calls], []
        for call in ranks.gather_in_order(own):
            super().log(f"pooled {call.fx}", call.name, call.value.to(device), **call.options)


class ResumableResults(_ResultCollection):
    """Carries the sums behind `self.log(on_epoch=True)` over a resume in the middle of an epoch."""

    _SUMS = ("value", "cumulated_batch_size")

    def __init__(self) -> None:
        super().__init__(training=True)
        self.resumed: dict[str, dict[str, Tensor]] = {}

    def sums(self) -> dict[str, dict[str, Tensor]]:
        return self.resumed | {
            key: {name: getattr(metric, name).cpu() for name in self._SUMS if hasattr(metric, name)}
            for key, metric in self.valid_items()
            if metric.is_tensor and metric.meta.on_epoch
        }

    def update_metrics(self, key: str, value: Any, batch_size: int) -> None:
        for name, total in self.resumed.pop(key, {}).items():
            setattr(self[key], name, total.to(value.device))
        super().update_metrics(key, value, batch_size)
