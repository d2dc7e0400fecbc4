"""Untrained classifiers, with no data behind them, and subclasses as users write them."""

import json
from functools import partial

import torch

from examples.own_network import ConvNetClassifier
from leyden.models.image import ImageClassifier
from leyden.settings import Vocabs
from leyden.tasks.image.pictures import Framing
from leyden.training import pipeline


def pixels(count=4, size=32):
    """Smooth, tinted pictures, whose neighbouring values are far from independent."""
    random = torch.Generator().manual_seed(count)
    coarse = torch.rand(count, 3, size // 2, size // 2, generator=random)
    smooth = torch.nn.functional.interpolate(coarse, size, mode="bilinear")
    noisy = smooth + 0.3 * torch.rand(smooth.shape, generator=random)
    return (noisy * torch.tensor([190, 150, 100])[:, None, None]).byte()


def blank(count):
    return torch.zeros(count, 3, 1, 1)


def patches(values):
    return torch.nn.functional.unfold(values, 2).transpose(1, 2).flatten(0, 1)


def classifier(classes="abc", size=32, kind=ImageClassifier, **settings):
    rows = torch.nn.functional.pad(patches(pixels(16).double() / 255), (0, 1), value=1)
    vocabs = {
        "classes": json.dumps(list(classes)),
        "framing": str(Framing(size)),
        "patch_moments": rows.T @ rows / len(rows),
    }
    torch.manual_seed(0)
    return kind(vocabs, **settings)


class Penalised(ConvNetClassifier):
    """A network of the user's own, and an added term."""

    def __init__(self, vocabs: Vocabs, **kwargs):
        super().__init__(vocabs, **kwargs)
        self.add_loss(self.squares_loss, 0.5)

    def squares_loss(self, batch, logits):
        return logits.gather(1, batch.labels[:, None]).square().mean()


class Probed(ImageClassifier):
    """An added term with weights of its own."""

    def __init__(self, vocabs: Vocabs, **kwargs):
        super().__init__(vocabs, **kwargs)
        self.probe = torch.nn.Linear(len(self.classes), 1)
        torch.nn.init.zeros_(self.probe.weight)
        self.add_loss(self.probe_loss, 0.25)

    def probe_loss(self, batch, logits):
        return (self.probe(logits)[:, 0] - batch.labels).square().mean()


class OwnStep(ImageClassifier):
    """Steps its optimizer itself, as the docs tell a plugin to under a pipeline."""

    history_accuracies = ()

    def training_step(self, batch):
        window = self.updates.window(self, batch)
        total = sum(len(each.labels) for each in window)

        def loss(logits, targets):
            smoothed = {"reduction": "sum", "label_smoothing": self.label_smoothing}
            return torch.nn.functional.cross_entropy(logits, targets, **smoothed) / total

        def loss_of(each):
            inputs, targets = each.pixels, each.soft_labels
            return loss(
                pipeline.outputs_to_train(self, self.network, inputs, targets, loss), targets
            )

        outputs = {"counts": {"samples": len(batch.labels)}}
        if window:
            outputs["loss"] = self.updates.step(self, [partial(loss_of, each) for each in window])
        return outputs
