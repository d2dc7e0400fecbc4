"""Recurrent layers that run in their weights' precision, whatever autocast asks for.

Under bf16 autocast cuDNN runs them in fp16, where small gradients vanish since no loss is scaled.
oneDNN has no bf16 LSTM for most CPUs.
"""

from typing import Any

import torch
from torch import nn


class _OutsideAutocast(nn.RNNBase):
    def forward(self, input: Any, hx: Any = None) -> Any:
        weight = next(self.parameters())
        if isinstance(hx, tuple):
            hx = tuple(part.to(weight.dtype) for part in hx)
        elif hx is not None:
            hx = hx.to(weight.dtype)
        with torch.autocast(weight.device.type, enabled=False):
            return super().forward(input.to(weight.dtype), hx)


class LSTM(_OutsideAutocast, nn.LSTM):
    pass


class GRU(_OutsideAutocast, nn.GRU):
    pass


class RNN(_OutsideAutocast, nn.RNN):
    pass


def keep_outside_autocast(module: nn.Module) -> None:
    """Turn each of torch's recurrent layers in a module into one of the above, in place."""
    kinds: dict[type, type] = {nn.LSTM: LSTM, nn.GRU: GRU, nn.RNN: RNN}
    for layer in module.modules():
        if type(layer) in kinds:
            layer.__class__ = kinds[type(layer)]
