"""Naming the classes of pictures."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from leyden.errors import LeydenError
from leyden.models.image.calibration import Calibration
from leyden.models.image.features import head_inputs
from leyden.models.image.network import Views, logits_of
from leyden.tasks.image import pictures
from leyden.tasks.image.pictures import Framing, Unreadable

Picture = str | os.PathLike[str] | Image.Image
_BLOCK = 8


@dataclass(frozen=True)
class Predictor:
    """Scores in blocks of one size, so that a picture's output does not depend on its company.

    Attributes:
        multi_label: A picture may have any number of labels, which its output lists.
        embeddings: An output also has what the network's head was given.
    """

    network: nn.Module
    framing: Framing
    classes: list[str]
    top_k: int
    views: Views
    calibration: Calibration
    multi_label: bool
    embeddings: bool

    def outputs(self, inputs: Sequence[Picture], most: int = 0) -> list[dict[str, Any]]:
        """Return an output for each picture, with an `error` if it cannot be read.

        Args:
            most: Call the network as often as this many would; sharded ranks must keep in step.
        """
        starts = range(0, max(len(inputs), most), _BLOCK)
        return [each for start in starts for each in self._block(inputs[start : start + _BLOCK])]

    def row(self, output: dict[str, Any]) -> dict[str, str | float | None]:
        """Return an output as a table's row: the path, `label`, `probability`, `label_2`, ..."""
        row = {"path": output["path"]}
        for rank in range(min(self.top_k, len(self.classes))):
            top, ending = output["top"][rank : rank + 1], f"_{rank + 1}" if rank else ""
            row |= {x + ending: top[0][x] if top else None for x in ("label", "probability")}
        if self.multi_label:
            row["labels"] = ";".join(output["labels"])
        row |= {f"embedding_{at}": x for at, x in enumerate(output.get("embedding", ()), 1)}
        return {**row, "error": output.get("error")}

    def _block(self, inputs: Sequence[Picture]) -> list[dict[str, Any]]:
        block = np.zeros((_BLOCK, self.framing.size, self.framing.size, 3), np.uint8)
        outputs: list[dict[str, Any]] = []
        for row, given in enumerate(inputs):
            path = None if isinstance(given, Image.Image) else pictures.shown(os.fspath(given))
            outputs.append({"path": path, "label": None, "top": []})
            outputs[-1] |= {"labels": []} if self.multi_label else {}
            try:
                block[row] = self.framing.fitted(self._opened(given))
            except Unreadable as error:
                outputs[-1]["error"] = str(error)
        device = next(self.network.parameters()).device
        pixels = torch.from_numpy(block).to(device).permute(0, 3, 1, 2)
        with ExitStack() as hooks:
            embedded = hooks.enter_context(head_inputs(self.network)) if self.embeddings else []
            logits = logits_of(self.network, pixels, self.views).cpu()
        for row, output in enumerate(outputs):
            if "error" not in output:
                output |= self._answer(logits[row])
                if embedded:  # the first call's, which is of the picture and not its mirror image
                    output["embedding"] = [round(x, 6) for x in embedded[0][row].tolist()]
        return outputs

    def _opened(self, given: Picture) -> Image.Image:
        if not isinstance(given, Image.Image):
            return self.framing.read(Path(given))
        try:
            given.load()
        except OSError as error:
            raise Unreadable(f"A picture cannot be read: {error}.") from None
        return pictures.as_seen(given, self.framing.value_range)

    def _answer(self, logits: Tensor) -> dict[str, Any]:
        if not logits.isfinite().all():
            raise LeydenError("Some scores are not finite, so no class can be chosen.")
        order = logits.argsort(descending=True, stable=True)
        shares = self.calibration.probabilities(logits, self.multi_label)
        top = [
            {"label": self.classes[x], "probability": round(float(shares[x]), 6)}
            for x in order[: self.top_k].tolist()
        ]
        answer: dict[str, Any] = {"label": top[0]["label"], "top": top}
        if self.multi_label:
            given = order[self.calibration.given(shares)[order]]
            answer["labels"] = [self.classes[x] for x in given.tolist()]
        return answer
