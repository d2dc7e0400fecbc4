"""Writing predictions as they are made."""

import json
from typing import Any, BinaryIO

import pytorch_lightning as pl

from leyden import ranks


class PredictionWriter(pl.Callback):
    """Writes a line per output: strings as they are, anything else as JSON.

    Rank r of n holds inputs r, r + n, ... of each chunk, and rank 0 puts them back in order.

    Args:
        stream: Where to write; None on the other ranks.
    """

    def __init__(self, stream: BinaryIO | None) -> None:
        self.stream = stream
        self.count = 0

    def on_predict_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        ordered = ranks.gather_in_order(
            (trainer.global_rank + i * trainer.world_size, output)
            for i, output in enumerate(outputs)
        )
        self.count += len(ordered)
        if self.stream is not None:
            self.stream.write("".join(_line(output) + "\n" for output in ordered).encode())
            self.stream.flush()


def _line(output: Any) -> str:
    if isinstance(output, str):
        return output
    text = json.dumps(output, ensure_ascii=False)
    for separator in "\x85\u2028\u2029":  # some readers end a line at these
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text
