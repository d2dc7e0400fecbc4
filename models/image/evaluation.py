"""One pass over a split, joined over the ranks."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import mean
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from leyden import ranks
from leyden.models.image import metrics
from leyden.models.image.calibration import Calibration, temperature
from leyden.models.image.scored import Pass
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
    """A picture, the probability that its own class got, and the class that it was taken for.

    Attributes:
        place: Its batch among its rank's, and its row there.
    """

    probability: float
    name: str
    label: int
    predicted: int
    place: tuple[int, int]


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
        copies: How often each distinct picture is in each class.
        balance: The model is meant to treat all classes alike, and is judged so.
    """

    classes: list[str]
    batches: list[BatchScores]
    pairs: Counter[tuple[int, int]]
    mistakes: list[Mistake]
    thumbnails: dict[str, Image.Image] = field(default_factory=dict)
    commonest: list[int] | None = None
    leads: Counter[int | str] = field(default_factory=Counter)
    copies: Counter[tuple[int, int | str]] = field(default_factory=Counter)
    balance: bool = False

    def __len__(self) -> int:
        return self.pairs.total()

    @property
    def columns(self) -> dict[str, Tensor]:
        """Each class's count and scores."""
        counts = self._counts()
        return {"pictures": counts[1], **metrics.of_counts(*counts)}

    def scores(self) -> dict[str, float]:
        return self.means() | metrics.balanced(*self._counts()) | self.baseline()

    def means(self) -> dict[str, float]:
        return metrics.means([sum(x) for x in zip(*(b.sums for b in self.batches), strict=True)])

    def baseline(self) -> dict[str, float]:
        """Return the scores of always answering with the commonest training classes."""
        if self.commonest is None:
            return {}
        hits = {
            k: sum(count for (true, _), count in self.pairs.items() if true in first)
            for k, first in ((1, self.commonest[:1]), (5, self.commonest[:5]))
        }
        true = self._counts()[1]
        answer = torch.arange(len(true)) == self.commonest[0]
        found = {f"top{k}": count / len(self) for k, count in hits.items()}
        found |= metrics.balanced(answer * true, true, answer * len(self))
        return {f"baseline/{name}": score for name, score in found.items()}

    def comparisons(self) -> list[Comparison]:
        """Compare balanced accuracy, or top-1 by McNemar's test. Copies are one cluster."""
        if self.commonest is None:
            return []
        answer = f"always answering {self.classes[self.commonest[0]]!r}, the commonest class"
        metric, scores = "balanced_accuracy" if self.balance else "top1", self.scores()
        if self.balance:
            error = self._error_of_guessing()
        else:
            error = math.sqrt(sum(lead**2 for lead in self.leads.values())) / len(self)
        return [Comparison(metric, answer, scores[metric], scores[f"baseline/{metric}"], error)]

    def confusion(self) -> Tensor:
        """Return [true, predicted] counts."""
        counts = torch.zeros(len(self.classes), len(self.classes), dtype=torch.long)
        for pair, count in self.pairs.items():
            counts[pair] = count
        return counts

    def by_class(self) -> dict[str, float]:
        """Return the scores of the classes that have a picture."""
        counts = self._counts()
        present = counts[1].nonzero()[:, 0].tolist()
        return {
            f"{metric}/class/{self.classes[each]}": float(values[each].nan_to_num())
            for metric, values in metrics.of_counts(*counts).items()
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

    def _counts(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return how many pictures of each class are right, are there, and are said to be."""
        right, true, said = ([0] * len(self.classes) for _ in range(3))
        for (label, predicted), count in self.pairs.items():
            right[label] += count * (label == predicted)
            true[label] += count
            said[predicted] += count
        return torch.tensor(right), torch.tensor(true), torch.tensor(said)

    def _error_of_guessing(self) -> float:
        """Return the deviation of balanced accuracy, were the same answers dealt at random."""
        _, true, said = (x.tolist() for x in self._counts())
        chances = [count / len(self) for count in said]
        variance = math.fsum(
            chances[label] * (1 - chances[label]) * (count / true[label]) ** 2
            for (label, _), count in self.copies.items()
        )
        return math.sqrt(variance) / sum(map(bool, true))


class Evaluation(Pass):
    """Gathers what this rank scores. See `Results` for the arguments."""

    def __init__(
        self, classes: list[str], commonest: list[int] | None = None, balance: bool = False
    ) -> None:
        super().__init__(classes)
        self._mine = Results(classes, [], Counter(), [], commonest=commonest, balance=balance)

    def add(self, batch: EvaluationBatch, logits: Tensor) -> None:
        super().add(batch, logits)
        mine, (_, logits, labels, names, pictures, *_) = self._mine, self.scored[-1]
        own = logits.softmax(1).gather(1, labels[:, None])[:, 0]
        columns = (own.tolist(), names, labels.tolist(), logits.argmax(1).tolist())
        places = ((len(self.scored) - 1, row) for row in range(len(names)))
        cases = [Mistake(*row) for row in zip(*columns, places, strict=True)]
        mine.pairs.update((case.label, case.predicted) for case in cases)
        if mine.commonest is not None:
            mine.copies.update(zip(labels.tolist(), pictures, strict=True))
            for picture, case in zip(pictures, cases, strict=True):
                if lead := (case.label == case.predicted) - (case.label == mine.commonest[0]):
                    mine.leads[picture] += lead
        wrong = [case for case in cases if case.label != case.predicted]
        mine.mistakes[:] = sorted([*mine.mistakes, *wrong])[:_MISTAKES]
        self._keep_thumbnails(batch)

    def calibrated(self, scales: bool) -> Calibration:
        """Fit a temperature, if that is asked for. Every rank must call it."""
        if not scales:
            return Calibration()
        return ranks.broadcast(Calibration(temperature(*self.joined(), self._mine.balance)))

    def finish(self, calibration: Calibration = Calibration()) -> Results:
        """Join the ranks' shares. Every rank must call it."""
        self.require_finite()
        self._mine.batches[:] = [
            BatchScores(number, metrics.sums(x, y, calibration.temperature).tolist(), seconds)
            for number, x, y, _, _, seconds, _ in self.scored
        ]
        # Mistakes keep the order that they were chosen in, before the temperature was known.
        worst = [(each, self._probability(each, calibration)) for each in self._mine.mistakes]
        worst = sorted(pair for share in ranks.gather(worst) for pair in share)[:_MISTAKES]
        shares = ranks.gather(self._mine)
        leads: Counter[int | str] = Counter()
        for share in shares:
            leads.update(share.leads)  # `+` would drop the negative ones
        return replace(
            self._mine,
            batches=sorted(batch for share in shares for batch in share.batches),
            pairs=sum((share.pairs for share in shares), Counter()),
            mistakes=[each._replace(probability=probability) for each, probability in worst],
            thumbnails={name: x for share in shares for name, x in share.thumbnails.items()},
            leads=leads,
            copies=sum((share.copies for share in shares), Counter()),
        )

    def _probability(self, mistake: Mistake, calibration: Calibration) -> float:
        logits = self.scored[mistake.place[0]].logits[mistake.place[1]]
        return float(calibration.probabilities(logits, multi_label=False)[mistake.label])

    def _keep_thumbnails(self, batch: EvaluationBatch) -> None:
        """Keep the pictures of the worst mistakes so far, and no others."""
        kept, wanted = self._mine.thumbnails, {each.name for each in self._mine.mistakes}
        for name in kept.keys() - wanted:
            del kept[name]
        for row, name in enumerate(batch.names):
            if name in wanted:
                kept[name] = thumbnail(batch.pixels[row])


def thumbnail(pixels: Tensor) -> Image.Image:
    """Return [3, size, size] values as a small picture."""
    picture = Image.fromarray(pixels.byte().permute(1, 2, 0).cpu().numpy())
    picture.thumbnail(_THUMBNAIL)
    return picture
