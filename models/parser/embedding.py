"""An attribute's table of vectors."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.parser.attributes import NO_WORD, UNKNOWN, Lexicon


class DropoutRates(NamedTuple):
    """The settings `word_dropout`, `rare_dropout`, `dropout` and `hidden_dropout`."""

    word: float = 0.0
    rare: float = 0.0
    vector: float = 0.0
    hidden: float = 0.0


class Embedding(nn.Module):
    """Looks ids up. A dropped value becomes the unknown one, so that its vector is trained too.

    Args:
        values: A lexicon, or the number of ids that need none and are never dropped.
    """

    rates: Tensor | None

    def __init__(self, values: Lexicon | int, dim: int, dropout: DropoutRates) -> None:
        super().__init__()
        self.lexicon = lexicon = values if isinstance(values, Lexicon) else None
        size = values if isinstance(values, int) else len(values)
        self.weight = nn.Parameter(torch.randn(size, dim) / dim**0.5)
        rates = None
        if lexicon is not None:
            counts = torch.tensor(lexicon.counts, dtype=torch.float32)
            kept = (
                counts
                / (counts + dropout.rare)
                * (1 - dropout.word * lexicon.attribute.is_whole_word)
            )
            rates = F.pad(1 - kept, (size - len(kept), 0))
        self.register_buffer("rates", rates, persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        if self.training and self.rates is not None:
            ids = ids.masked_fill(
                torch.rand(ids.shape, device=ids.device) < self.rates[ids], UNKNOWN
            )
        if self.lexicon is None or not self.lexicon.attribute.is_bag:
            return F.embedding(ids, self.weight)
        means = F.embedding_bag(ids.flatten(0, -2), self.weight, padding_idx=NO_WORD)
        return means.unflatten(0, ids.shape[:-1])
