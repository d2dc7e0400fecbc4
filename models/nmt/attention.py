"""Multi-head attention whose keys and values can be kept between decoding steps."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from leyden.nn.attention import attend


class KeysValues(NamedTuple):
    """Each `[rows, heads, positions, head size]`."""

    keys: Tensor
    values: Tensor

    def select(self, rows: Tensor) -> "KeysValues":
        return KeysValues(self.keys.index_select(0, rows), self.values.index_select(0, rows))


class Attention(nn.Module):
    """Scaled dot-product attention. `nn.MultiheadAttention` cannot reuse projected keys."""

    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = nn.Linear(dim, dim)
        # A key bias shifts all of a query's scores alike. Its gradient is rounding noise, which
        # Adam would blow up into a random walk.
        self.key = nn.Linear(dim, dim, bias=False)
        self.value = nn.Linear(dim, dim)
        self.output = nn.Linear(dim, dim)

    def project(self, states: Tensor) -> KeysValues:
        return KeysValues(self._by_head(self.key(states)), self._by_head(self.value(states)))

    def forward(
        self, states: Tensor, memory: KeysValues, mask: Tensor | None, causal: bool = False
    ) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        attended = attend(self._by_head(self.query(states)), *memory, mask, dropout, causal)
        return self.output(attended.transpose(1, 2).flatten(2))

    def weights(self, states: Tensor, memory: KeysValues, mask: Tensor) -> Tensor:
        """Return `[rows, heads, queries, keys]` weights, which the fused kernel never gives out."""
        queries = self._by_head(self.query(states)).float()
        scores = queries @ memory.keys.float().mT / queries.size(-1) ** 0.5
        return scores.masked_fill(~mask, -torch.inf).softmax(-1)

    def _by_head(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)
