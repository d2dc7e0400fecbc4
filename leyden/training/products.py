"""A layer's matrix products, by oneDNN or in bf16. What goes in and comes out is fp32."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.training.internals import onednn, operators

Kind = Literal["plain", "onednn", "bf16"]
# Below these, converting the operands costs more than a faster product saves.
_LEAST_WORK, _LEAST_SIDE, _LEAST_FAN_IN = 1 << 22, 32, 128
_plain_linear, _plain_conv2d = F.linear, F.conv2d
_current: Kind = "plain"


@contextmanager
def taken_by(kind: Kind) -> Iterator[None]:
    """During the block, let these kernels take every large `F.linear`, `F.conv2d` and LSTM.

    Autocast would put attention and all activations in bf16 too, which on a CPU undoes the gain.
    A `TorchFunctionMode` would slow every other operator.
    """
    global _current
    before = _current, F.linear, F.conv2d
    _current = kind
    F.linear = _plain_linear if kind == "plain" else _linear
    F.conv2d = _conv2d if kind == "bf16" else _plain_conv2d  # oneDNN's already, in fp32
    lstm = operators.replace_lstm(_lstm if multiplies_bf16() else torch.lstm)
    try:
        yield
    finally:
        _current, F.linear, F.conv2d = before
        operators.replace_lstm(lstm)


def in_fp32() -> AbstractContextManager[None]:
    """Use the fastest kernels that round no more than torch's own, as inference must."""
    return taken_by("plain" if os.environ.get("LEYDEN_KERNELS") == "plain" else fastest_in_fp32())


def fastest_in_fp32() -> Kind:
    """torch's default, MKL, leaves AVX-512 unused on AMD's processors."""
    is_amd = "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    return "onednn" if is_amd and onednn.has_avx512() else "plain"


def has_bf16() -> bool:
    """Whether the processor multiplies bf16 numbers itself."""
    found = torch.cpu.get_capabilities()
    return bool(found.get("avx512_bf16") or found.get("amx_bf16"))


def multiplies_bf16() -> bool:
    """Whether the kernels in use are bf16's, on a processor where they are faster."""
    return _current == "bf16" and has_bf16()


def operand(matrix: Tensor, kind: Kind | None = None) -> Tensor:
    """Round a matrix once for `times`, where it takes part in several products."""
    is_faster = (kind or _current) == "bf16" and has_bf16() and _suits(matrix)
    return matrix.bfloat16() if is_faster else matrix


def padded(rows: Tensor, kind: Kind | None = None) -> Tensor:
    """As `operand`, with up to a sixteenth more rows, of zeros.

    oneDNN compiles a kernel for each new shape, which takes several times as long as running it.
    """
    kind = kind or _current
    extra = -len(rows) % (1 << max(len(rows).bit_length() - 5, 0))
    if kind == "plain" or not extra or not _suits(rows):
        return operand(rows, kind)
    dtype = operand(rows[:0], kind).dtype
    longer = rows.new_empty(len(rows) + extra, rows.size(1), dtype=dtype)
    longer[: len(rows)], longer[len(rows) :] = rows, 0
    return longer


def times(left: Tensor, right: Tensor, kind: Kind | None = None) -> Tensor:
    """Return the product of two matrices, with no gradient, by default by the kernels in use."""
    kind = kind or _current
    is_rounded = kind == "bf16" and torch.bfloat16 in (left.dtype, right.dtype)
    if not is_rounded and (kind == "plain" or not _suits(left, right)):
        return left @ right
    if kind == "onednn":
        return onednn.linear(left, right.T)
    if is_rounded or has_bf16():
        return (left.bfloat16() @ right.bfloat16()).float()
    return _rounded(_rounded(left) @ _rounded(right))  # torch's own emulation is 200 times slower


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        ctx.kind = _current
        output = times(padded(rows), weight.T).resize_(len(rows), len(weight))
        return output if bias is None else output.add_(bias)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        # A gradient penalty differentiates this pass too.
        kind: Kind = "plain" if torch.is_grad_enabled() else ctx.kind
        shared = padded(upstream, kind)
        return (
            times(shared, weight, kind)[: len(rows)] if wanted[0] else None,
            times(shared.T, padded(rows, kind), kind) if wanted[1] else None,
            upstream.sum(0) if wanted[2] else None,
        )


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    only_forward = _current == "onednn" and not torch.is_grad_enabled()  # so nothing is converted
    least = _LEAST_WORK // 4 if only_forward else _LEAST_WORK
    is_large = weight.ndim == 2 and input.numel() * len(weight) >= least
    if not (is_large and min(weight.shape) >= _LEAST_SIDE and _suits(input, weight)):
        return _plain_linear(input, weight, bias)
    rows = input.reshape(-1, input.size(-1))
    if only_forward:
        output = onednn.linear(padded(rows), weight, bias)[: len(rows)]
    else:
        output = _Linear.apply(rows, weight, bias)
    return output.view(*input.shape[:-1], -1)


def _conv2d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, *args: Any, **kwargs: Any
) -> Tensor:
    if weight.shape[1:].numel() < _LEAST_FAN_IN or not _suits(input, weight):
        return _plain_conv2d(input, weight, bias, *args, **kwargs)
    if has_bf16():
        output = _plain_conv2d(input.bfloat16(), weight.bfloat16(), None, *args, **kwargs).float()
    else:
        output = _rounded(_plain_conv2d(_rounded(input), _rounded(weight), None, *args, **kwargs))
    return output if bias is None else output.add_(bias[:, None, None])


def _lstm(input: Tensor, states: Any, weights: Any, *options: Any) -> tuple[Tensor, ...]:
    is_packed = isinstance(states, Tensor)  # then the arguments differ, and oneDNN is not used
    is_large = not is_packed and input.numel() * len(weights[0]) >= _LEAST_WORK
    if not (is_large and _suits(input, *weights)):
        return torch.lstm(input, states, weights, *options)
    states, weights = ([x.bfloat16() for x in each] for each in (states, weights))
    return tuple(x.float() for x in torch.lstm(input.bfloat16(), states, weights, *options))


def _suits(*tensors: Tensor) -> bool:
    return (
        all(type(x) in (Tensor, torch.nn.Parameter) and x.layout == torch.strided for x in tensors)
        and all(x.is_cpu and x.dtype == torch.float32 for x in tensors)
        and not torch.is_autocast_enabled("cpu")
        and not operators.is_transformed()
    )


def _rounded(values: Tensor) -> Tensor:
    return values.bfloat16().float()
