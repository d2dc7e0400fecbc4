"""One pass over a split whose pictures may each have any number of labels."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, stdev
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden import ranks
from leyden.models.image import calibration, metrics
from leyden.models.image.calibration import Calibration
from leyden.models.image.scored import Pass, Scored
from leyden.protocols import Comparison

_SAMPLES, _SHUFFLES = 3, 30


@dataclass(frozen=True)
class MultiLabelResults:
    """What a pass found. Means over labels leave out those whose score is undefined."""

    classes: list[str]
    batches: list[Scored]
    calibration: Calibration

    def __len__(self) -> int:
        return len(self.marks)

    @cached_property
    def marks(self) -> Tensor:
        return torch.cat([batch.labels for batch in self.batches]).bool()

    @cached_property
    def logits(self) -> Tensor:
        return torch.cat([batch.logits for batch in self.batches])

    @cached_property
    def given(self) -> Tensor:
        return self.calibration.given(self.calibration.probabilities(self.logits, True))

    @cached_property
    def columns(self) -> dict[str, Tensor]:
        """Each label's count and scores."""
        true, limits = self.marks.sum(0), self.calibration.limits(len(self.classes))
        return {
            "pictures": true,
            **metrics.of_counts((self.marks & self.given).sum(0), true, self.given.sum(0)),
            "average_precision": metrics.average_precision(self.logits, self.marks),
            "threshold": torch.tensor(limits, dtype=torch.float64),
        }

    def scores(self) -> dict[str, float]:
        """Return them beside those of giving every picture every label."""
        true, right = self.marks.sum(0), (self.marks & self.given).sum()
        every = metrics.of_counts(true, true, torch.full_like(true, len(self)))
        return {
            "loss": float(self._losses().mean()),
            "map": metrics.macro(self.columns["average_precision"]),
            "macro_f1": metrics.macro(self.columns["f1"]),
            "micro_f1": float(2 * right.double() / (true.sum() + self.given.sum()).clamp(min=1)),
            "baseline/map": metrics.macro(every["precision"][true > 0]),
            "baseline/macro_f1": metrics.macro(every["f1"]),
            "baseline/micro_f1": float(2 * true.sum().double() / (true.sum() + self.marks.numel())),
        }

    def by_class(self) -> dict[str, float]:
        """Return the scores of the labels that have a picture."""
        return {
            f"{metric}/class/{name}": float(self.columns[metric][at].nan_to_num())
            for metric in ("precision", "recall", "f1", "average_precision")
            for at, name in enumerate(self.classes)
            if self.columns["pictures"][at]
        }

    def comparisons(self) -> list[Comparison]:
        """Compare with the same scores dealt to other pictures, taking one of each set of copies.

        On few pictures, a random ranking's average precision is well above the baseline's.
        """
        identities = (each for batch in self.batches for each in batch.identities)
        rows = sorted({each: row for row, each in enumerate(identities)}.values())
        logits, marks = self.logits[rows], self.marks[rows]
        random = torch.Generator().manual_seed(0)
        orders = [torch.randperm(len(rows), generator=random) for _ in range(_SHUFFLES)]
        own, *chance = (
            metrics.macro(metrics.average_precision(logits, x))
            for x in (marks, *(marks[order] for order in orders))
        )
        return [Comparison("map", "ranking at random", own, mean(chance), stdev(chance))]

    def history(self) -> dict[str, Any]:
        """Return the pass's entry in history.json, with every one of its batches."""
        losses = self._losses().split([len(x.names) for x in self.batches])
        batches = [
            {
                "batch": x.number + 1,
                "pictures": len(y),
                "loss": float(y.mean()),
                "seconds": x.seconds,
            }
            for x, y in zip(self.batches, losses, strict=True)
        ]
        own = {name: x for name, x in self.scores().items() if "/" not in name}
        return {**own, "batch_seconds": mean(x.seconds for x in self.batches), "batches": batches}

    def samples(self) -> list[dict[str, str]]:
        names = [name for batch in self.batches for name in batch.names]
        losses = self._losses().masked_fill((self.marks == self.given).all(1), -math.inf)
        worst = losses.argsort(descending=True, stable=True)[:_SAMPLES]
        return [
            {
                "mistake": names[row],
                "labels": self.named(self.marks[row]),
                "prediction": self.named(self.given[row]),
            }
            for row in worst[losses[worst].isfinite()].tolist()
        ]

    def _losses(self) -> Tensor:
        scaled, marks = self.logits.double() / self.calibration.temperature, self.marks.double()
        return F.binary_cross_entropy_with_logits(scaled, marks, reduction="none").sum(1)

    def named(self, marked: Tensor) -> str:
        return ", ".join(self.classes[x] for x in marked.nonzero()[:, 0].tolist()) or "(none)"


class MultiLabelEvaluation(Pass):
    """Gathers what this rank scores."""

    def calibrated(self, scales: bool) -> Calibration:
        """Choose each label's threshold, after any temperature. Every rank must call it."""
        logits, marks = self.joined()
        fitted = Calibration(calibration.temperature(logits, marks) if scales else 1.0)
        limits = calibration.best_thresholds(fitted.probabilities(logits, True), marks)
        return ranks.broadcast(fitted._replace(thresholds=limits))

    def finish(self, calibration: Calibration = Calibration()) -> MultiLabelResults:
        """Join the ranks' shares. Every rank must call it."""
        return MultiLabelResults(self.classes, self.gathered(), calibration)
