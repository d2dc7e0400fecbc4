"""Single LSTM layers, so that each can be shared or lent apart from the others."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from leyden.nn.recurrent import LSTM


class State(NamedTuple):
    """Each `[rows, hidden]`."""

    hidden: Tensor
    cell: Tensor


class Lstm(nn.Module):
    """One left-to-right layer over `[rows, positions, size]` inputs."""

    def __init__(self, input_size: int, hidden: int) -> None:
        super().__init__()
        self.input_size = input_size
        self.lstm = LSTM(input_size, hidden, batch_first=True)

    def forward(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        first = state and tuple(part[None].contiguous() for part in state)
        outputs, (hidden, cell) = self.lstm(inputs, first)
        return outputs, State(hidden[0], cell[0])


class BiLstm(nn.Module):
    """One layer in each direction. Packed sequences would need the lengths on the host."""

    def __init__(self, input_size: int, hidden: int) -> None:
        super().__init__()
        self.onward, self.backward = Lstm(input_size, hidden), Lstm(input_size, hidden)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        backward = reverse(self.backward(reverse(inputs, mask))[0], mask)
        return torch.cat([self.onward(inputs)[0], backward], 2)


def reverse(values: Tensor, mask: Tensor) -> Tensor:
    """Reverse each row's real positions, and leave its padding at the end."""
    positions = torch.arange(mask.size(1), device=mask.device)
    order = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
    return values.take_along_dim(order.view(*order.shape, *[1] * (values.dim() - 2)), 1)
