"""A new task in one file: labelling short texts with a convolutional network (Kim 2014).

leyden fit --config sentiment.yaml
"""

import random
from collections.abc import Iterable, Sequence
from typing import Any

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchmetrics.classification import MulticlassConfusionMatrix

from leyden.datamodules.base import DataModule, EvaluationSet, Split
from leyden.datamodules.stream import ShuffledRows
from leyden.errors import require
from leyden.exhibits import Exhibit, Heatmap, Heatmaps
from leyden.ranks import gather
from leyden.settings import Vocabs
from leyden.statistics.items import Example, Items, ratio

MAX_WORDS = 32
BLANK = 0  # padding, and any unknown word


def generated(split: str) -> list[tuple[str, str]]:
    """Return labels and reviews, half of which say the opposite of their adjective."""
    chance = random.Random(split)
    adjectives = {"positive": "good fine moving clever", "negative": "bad dull slow silly"}
    reviews = []
    for _ in range(1000 if split == "train" else 100):
        label, opposite = chance.sample(sorted(adjectives), 2)
        verb, kind = chance.choice([("was", label), ("was not", opposite)])
        subject = chance.choice(["film", "plot", "book", "cast", "music", "ending"])
        reviews.append((label, f"the {subject} {verb} {chance.choice(adjectives[kind].split())}"))
    return reviews


def encode(texts: Sequence[str], vocabs: Vocabs) -> Tensor:
    """Return word ids, [texts, MAX_WORDS]."""
    ids = {word: number for number, word in enumerate(vocabs["words"].split(), 1)}
    rows = [[ids.get(word, BLANK) for word in text.lower().split()] for text in texts]
    padded = [(row + [BLANK] * MAX_WORDS)[:MAX_WORDS] for row in rows]
    return torch.tensor(padded, dtype=torch.long).view(-1, MAX_WORDS)


class Reviews(DataModule):
    """Generated reviews, or lines of label<TAB>text in train.tsv, val.tsv and test.tsv of `root`.

    Args:
        batch_size: Texts in a batch, on each device.
    """

    def __init__(self, batch_size: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.batch_size = batch_size

    def learn_vocabs(self) -> dict[str, Any]:
        """The model is given these, and its checkpoints keep them."""
        labels, texts = zip(*self._read("train"), strict=True)
        words = set(" ".join(texts).lower().split())
        return {"labels": "\n".join(sorted(set(labels))), "words": " ".join(sorted(words))}

    def train_batches(self, seed: int) -> ShuffledRows:
        """Batch n depends only on the seed and n, which is what makes resuming exact."""
        return ShuffledRows(*self._tensors("train"), batch_size=self.batch_size, seed=seed)

    def evaluation_sets(self, split: Split) -> list[EvaluationSet]:
        columns = (*self._tensors(split), [text for _, text in self._read(split)])
        starts = range(0, len(columns[0]), self.batch_size)
        batches = [tuple(x[start : start + self.batch_size] for x in columns) for start in starts]
        return [EvaluationSet(batches, empty=tuple(x[:0] for x in columns))]

    def _tensors(self, split: str) -> tuple[Tensor, Tensor]:
        labels, texts = zip(*self._read(split), strict=True)
        known = self.vocabs["labels"].split("\n")
        unknown = sorted(set(labels) - set(known))
        require(not unknown, f"{split}.tsv has labels that training lacks: {unknown}.")
        return encode(texts, self.vocabs), torch.tensor([known.index(x) for x in labels])

    def _read(self, split: str) -> list[tuple[str, str]]:
        if self.root is None:
            return generated(split)
        path, rows = self.root / f"{split}.tsv", []
        for number, line in enumerate(self.reader.lines(path), 1):
            label, tab, text = line.partition("\t")
            require(label and tab, f"{path}, line {number}: write label<TAB>text.")
            rows.append((label, text))
        require(rows, f"{path} is empty.")
        return rows


class TextClassifier(pl.LightningModule):
    """Keeps each filter's strongest match among a text's runs of three words.

    Args:
        vocabs: The words and labels, from the datamodule.
        dim: The size of a word's vector, and the number of filters.
        dropout: The dropout rate of the matches.
        lr: Adam's learning rate.
    """

    def __init__(
        self, vocabs: Vocabs, dim: int = 32, dropout: float = 0.1, lr: float = 0.01
    ) -> None:
        super().__init__()
        self.vocabs, self.labels, self.lr = vocabs, vocabs["labels"].split("\n"), lr
        self.embedding = nn.Embedding(len(vocabs["words"].split()) + 1, dim, padding_idx=BLANK)
        self.filters = nn.Conv1d(dim, dim, kernel_size=3, padding=1)
        self.head = nn.Sequential(nn.ReLU(), nn.Dropout(dropout), nn.Linear(dim, len(self.labels)))
        # Counts add up exactly over ranks, where a mean of the ranks' accuracies would not.
        self.confusion = MulticlassConfusionMatrix(len(self.labels), validate_args=False)
        self.counts: list[list[float]] = []
        self.examples: list[Example] = []

    def forward(self, words: Tensor) -> Tensor:
        return self.head(self.filters(self.embedding(words).mT).amax(dim=2))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=self.lr)

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        words, labels = batch
        return F.cross_entropy(self(words), labels)

    def validation_step(self, batch: tuple[Tensor, Tensor, list[str]]) -> Tensor:
        words, labels, _ = batch
        predicted = self(words).argmax(dim=1)
        self.confusion.update(predicted, labels)
        return predicted

    def on_validation_epoch_end(self) -> None:
        counts = self.confusion.compute()
        self.confusion.reset()
        self.counts = counts.tolist()
        split = "test" if self.trainer.testing else "val"
        # Every rank holds the same score, which the maximum leaves as it is.
        accuracy = counts.trace() / counts.sum()
        self.log(f"{split}/accuracy", accuracy, sync_dist=True, reduce_fx="max")

    def test_step(self, batch: tuple[Tensor, Tensor, list[str]]) -> None:
        _, labels, texts = batch
        for text, true, predicted in zip(texts, labels, self.validation_step(batch), strict=True):
            self.examples.append(Example(text, self.labels[true], self.labels[predicted]))

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def scored_items(self) -> list[Items]:
        """Optional: this gives the test score an interval, and `report` its paired tests."""
        examples = [each for share in gather(self.examples) for each in share]
        right = [each.prediction == each.reference for each in examples]
        return [Items("reviews", examples, {"accuracy": ratio(right)})]

    def exhibits(self) -> list[Exhibit]:
        """Optional: this goes into report.html and W&B."""
        matrix = Heatmap("Texts", self.labels, self.labels, self.counts, "true", "predicted")
        return [Heatmaps("Confused labels", [matrix])]

    @torch.no_grad()
    def predict(self, inputs: Iterable[str]) -> list[dict[str, Any]]:
        """Optional: this serves the `predict` command and `leyden.load`."""
        words = encode(list(inputs), self.vocabs).to(self.device)
        chances, numbers = self(words).softmax(dim=1).max(dim=1)
        return [
            {"label": self.labels[number], "probability": round(chance, 3)}
            for number, chance in zip(numbers.tolist(), chances.tolist(), strict=True)
        ]
