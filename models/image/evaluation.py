"""One pass over a split, joined over the ranks."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from leyden import ranks
from leyden.errors import LeydenError
from leyden.models.image import metrics
from leyden.protocols import Comparison
from leyden.tasks.image.batches import EvaluationBatch

_MISTAKES, _SAMPLES = 12, 3
_THUMBNAIL = (96, 96)


class BatchScores(NamedTuple):
    """A batch's place in its split, its `metrics.sums`, and how long it took."""

    number: int
    sums: list[int]
    seconds: float


class Mistake(NamedTuple):
    """A picture, the probability that its own class got, and the class that it was taken for."""

    probability: float
    name: str
    label: int
    predicted: int


@dataclass(frozen=True)
class Results:
    """What a pass found.

    Attributes:
        pairs: How often each true class was taken for each predicted one.
        mistakes: The few worst.
        thumbnails: Their pictures as the network saw them, by name.
        commonest: The classes from the commonest in training down, which is the baseline's answer.
        leads: For each distinct picture, how many more of its copies the model got right than
            the baseline did.
    """

    classes: list[str]
    batches: list[BatchScores]
    pairs: Counter[tuple[int, int]]
    mistakes: list[Mistake]
    thumbnails: dict[str, Image.Image] = field(default_factory=dict)
    commonest: list[int] | None = None
    leads: Counter[int | str] = field(default_factory=Counter)

    def means(self) -> dict[str, float]:
        return metrics.means([sum(x) for x in zip(*(b.sums for b in self.batches), strict=True)])

    def baseline(self) -> dict[str, float]:
        """Return the top-1 and top-5 of always answering with the commonest training classes."""
        if self.commonest is None:
            return {}
        hits = {
            k: sum(count for (true, _), count in self.pairs.items() if true in first)
            for k, first in ((1, self.commonest[:1]), (5, self.commonest[:5]))
        }
        return {f"baseline/top{k}": count / self.pairs.total() for k, count in hits.items()}

    def comparisons(self) -> list[Comparison]:
        """Compare top-1 by McNemar's test, with copies as one cluster."""
        if self.commonest is None:
            return []
        error = math.sqrt(sum(lead**2 for lead in self.leads.values())) / self.pairs.total()
        answer = f"always answering {self.classes[self.commonest[0]]!r}, the commonest class"
        scores = self.means()["top1"], self.baseline()["baseline/top1"]
        return [Comparison("top1", answer, *scores, error)]

    def confusion(self) -> Tensor:
        """Return [true, predicted] counts."""
        counts = torch.zeros(len(self.classes), len(self.classes), dtype=torch.long)
        for pair, count in self.pairs.items():
            counts[pair] = count
        return counts

    def by_class(self) -> dict[str, float]:
        """Return the scores of the classes that have a picture."""
        confusion = self.confusion()
        present = confusion.sum(1).nonzero()[:, 0].tolist()
        return {
            f"{metric}/class/{self.classes[each]}": float(values[each].nan_to_num())
            for metric, values in metrics.by_class(confusion).items()
            for each in present
        }

    def history(self) -> dict[str, Any]:
        """Return the pass's entry in history.json, with every one of its batches."""
        batches = [
            {"batch": number + 1, "pictures": sums[0], **metrics.means(sums), "seconds": seconds}
            for number, sums, seconds in self.batches
        ]
        seconds = mean(batch.seconds for batch in self.batches)
        return {**self.means(), "batch_seconds": seconds, "batches": batches}

    def samples(self) -> list[dict[str, str]]:
        return [
            {
                "mistake": each.name,
                "label": f"{self.classes[each.label]} (probability {each.probability:.3f})",
                "prediction": self.classes[each.predicted],
            }
            for each in self.mistakes[:_SAMPLES]
        ]


class Evaluation:
    """Gathers what this rank scores."""

    def __init__(self, classes: list[str], commonest: list[int] | None = None) -> None:
        self._mine = Results(classes, [], Counter(), [], commonest=commonest)
        self._finite, self._mark = True, time.perf_counter()

    def add(self, batch: EvaluationBatch, logits: Tensor) -> None:
        mine, labels = self._mine, batch.labels
        self._finite &= bool(logits.isfinite().all())
        sums = metrics.sums(logits, labels).tolist()
        own = logits.softmax(1).gather(1, labels[:, None])[:, 0]
        columns = (own.tolist(), batch.names, labels.tolist(), logits.argmax(1).tolist())
        cases = [Mistake(*row) for row in zip(*columns, strict=True)]
        mine.pairs.update((case.label, case.predicted) for case in cases)
        if mine.commonest is not None:
            pictures: Sequence[int | str] = batch.digests or batch.names
            for picture, case in zip(pictures, cases, strict=True):
                if lead := (case.label == case.predicted) - (case.label == mine.commonest[0]):
                    mine.leads[picture] += lead
        wrong = [case for case in cases if case.label != case.predicted]
        mine.mistakes[:] = sorted([*mine.mistakes, *wrong])[:_MISTAKES]
        before, self._mark = self._mark, time.perf_counter()
        mine.batches.append(BatchScores(batch.number, sums, self._mark - before))

    def keep_thumbnails(self, batch: EvaluationBatch) -> None:
        """After `add`, keep the pictures of the worst mistakes so far, and no others."""
        kept, wanted = self._mine.thumbnails, {each.name for each in self._mine.mistakes}
        for name in kept.keys() - wanted:
            del kept[name]
        for row, name in enumerate(batch.names):
            if name in wanted:
                kept[name] = Image.fromarray(
                    batch.pixels[row].byte().permute(1, 2, 0).cpu().numpy()
                )
                kept[name].thumbnail(_THUMBNAIL)

    def finish(self) -> Results:
        """Join the ranks' shares. Every rank must call it."""
        if not all(ranks.gather(self._finite)):
            raise LeydenError("Some scores are not finite, so no class can be chosen.")
        shares = ranks.gather(self._mine)
        leads: Counter[int | str] = Counter()
        for share in shares:
            leads.update(share.leads)  # `+` would drop the negative ones
        return Results(
            self._mine.classes,
            sorted(batch for share in shares for batch in share.batches),
            sum((share.pairs for share in shares), Counter()),
            sorted(each for share in shares for each in share.mistakes)[:_MISTAKES],
            {name: x for share in shares for name, x in share.thumbnails.items()},
            self._mine.commonest,
            leads,
        )
