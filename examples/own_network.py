"""An image classifier with a network of your own. Train it with own_network.yaml."""

from typing import Any

from torch import Tensor, nn

from leyden.models.image import ImageClassifier
from leyden.settings import Vocabs


class SmallConvNet(nn.Module):
    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(block(x, channels) for x in (3, channels, channels)))
        self.head = nn.Linear(channels, classes)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.blocks(pixels / 127.5 - 1)  # from [pictures, 3, size, size], 0 to 255
        return self.head(features.amax((2, 3)))  # logits: [pictures, classes]


def block(before: int, after: int) -> nn.Module:
    convolution = nn.Conv2d(before, after, 3, padding=1)
    return nn.Sequential(convolution, nn.MaxPool2d(2), nn.GroupNorm(4, after), nn.GELU())


class ConvNetClassifier(ImageClassifier):
    """Classifies with a `SmallConvNet`.

    Args:
        channels: The width of its convolutions.
    """

    def __init__(self, vocabs: Vocabs, *, channels: int = 32, **kwargs: Any) -> None:
        super().__init__(vocabs, **kwargs)

    def build_network(self) -> nn.Module:
        return SmallConvNet(len(self.classes), self.hparams["channels"])
