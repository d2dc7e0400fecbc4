"""What a training step tells the callbacks that log it."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor


class StepReport:
    """Numbers that stay on the device, so that a step need not wait for them."""

    def __init__(self) -> None:
        self.counts: dict[str, Any] = defaultdict(int)
        self.seconds: dict[str, float] = defaultdict(float)
        self._losses: dict[str, Any] = defaultdict(int)
        self._samples: dict[str, list[Tensor]] = defaultdict(list)

    def loss(self, name: str, share: Tensor) -> Tensor:
        """Add an accumulated batch's share to a loss, and return that share."""
        self._losses[name] = self._losses[name] + share.detach()
        return share

    def sample(self, name: str, value: Tensor) -> None:
        """Record one of the values whose mean is logged."""
        self._samples[name].append(value.detach())

    def outputs(self) -> dict[str, Any]:
        """Return `training_step`'s result. Its `loss` is the mean of every term's."""
        losses = dict(self._losses)
        return {
            **({"loss": torch.stack(list(losses.values())).mean()} if losses else {}),
            "losses": losses,
            "means": {name: torch.stack(each).mean() for name, each in self._samples.items()},
            "counts": dict(self.counts),
            "seconds": dict(self.seconds),
        }
