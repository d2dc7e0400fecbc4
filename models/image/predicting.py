"""Naming the classes of pictures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from leyden.errors import LeydenError
from leyden.models.image.network import logits_of
from leyden.tasks.image import pictures
from leyden.tasks.image.pictures import Framing, Unreadable

Picture = str | os.PathLike[str] | Image.Image
_BLOCK = 8


@dataclass(frozen=True)
class Predictor:
    """Scores in blocks of one size, so that a picture's output does not depend on its company."""

    network: nn.Module
    framing: Framing
    classes: list[str]
    top_k: int
    flip_average: bool

    def outputs(self, inputs: Sequence[Picture], most: int = 0) -> list[dict[str, Any]]:
        """Return an output for each picture, with an `error` if it cannot be read.

        Args:
            most: Call the network as often as this many would; sharded ranks must keep in step.
        """
        starts = range(0, max(len(inputs), most), _BLOCK)
        return [each for start in starts for each in self._block(inputs[start : start + _BLOCK])]

    def _block(self, inputs: Sequence[Picture]) -> list[dict[str, Any]]:
        block = np.zeros((_BLOCK, self.framing.size, self.framing.size, 3), np.uint8)
        outputs: list[dict[str, Any]] = []
        for row, given in enumerate(inputs):
            path = None if isinstance(given, Image.Image) else pictures.shown(os.fspath(given))
            outputs.append({"path": path, "label": None, "top": []})
            try:
                block[row] = self.framing.fitted(self._opened(given))
            except Unreadable as error:
                outputs[-1]["error"] = str(error)
        device = next(self.network.parameters()).device
        pixels = torch.from_numpy(block).to(device).permute(0, 3, 1, 2)
        logits = logits_of(self.network, pixels, self.flip_average).cpu()
        for output, own in zip(outputs, logits, strict=False):
            if "error" not in output:
                output["top"] = self._top(own)
                output["label"] = output["top"][0]["label"]
        return outputs

    def _opened(self, given: Picture) -> Image.Image:
        if not isinstance(given, Image.Image):
            return self.framing.read(Path(given))
        try:
            given.load()
        except OSError as error:
            raise Unreadable(f"A picture cannot be read: {error}.") from None
        return pictures.as_seen(given, self.framing.value_range)

    def _top(self, logits: Tensor) -> list[dict[str, Any]]:
        if not logits.isfinite().all():
            raise LeydenError("Some scores are not finite, so no class can be chosen.")
        best = logits.argsort(descending=True, stable=True)[: self.top_k]
        pairs = zip(best.tolist(), logits.softmax(0)[best].tolist(), strict=True)
        return [{"label": self.classes[x], "probability": round(p, 6)} for x, p in pairs]
