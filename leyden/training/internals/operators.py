"""torch's private operators and classes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def lerp_each(tensors: Sequence[Tensor], ends: Sequence[Tensor], weight: float) -> None:
    """Move each tensor towards its end, in place. On a GPU it takes one kernel for all."""
    torch._foreach_lerp_(list(tensors), list(ends), weight)


def is_transformed() -> bool:
    """Whether `torch.func`, as with `vmap`, or the compiler is tracing this code."""
    return torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()


def replace_lstm(operator: Callable[..., Any]) -> Callable[..., Any]:
    """Make every `nn.LSTM` call this in place of `torch.lstm`, and return what they called."""
    before = torch._VF.lstm
    torch._VF.lstm = operator
    return before


def is_batch_norm(layer: nn.Module) -> bool:
    return isinstance(layer, _BatchNorm)


def compiler_error() -> type[Exception]:
    """Return the class of what Inductor, or any other backend of `torch.compile`, raises."""
    from torch._dynamo.exc import ShortenTraceback

    return ShortenTraceback


def refuse_fused_loss_scaling(optimizer: torch.optim.Optimizer) -> None:
    """Make a loss scaler unscale the gradients and skip an overflowed step by itself."""
    optimizer._step_supports_amp_scaling = False  # type: ignore[attr-defined]
