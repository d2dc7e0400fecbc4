"""oneDNN's matrix products, which torch otherwise uses only in compiled code."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def has_products() -> bool:
    """Whether this build of torch has oneDNN's private operators, for this processor."""
    return (
        torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
    )


def has_avx512() -> bool:
    """Whether its products can use AVX-512, without which they are no faster than torch's."""
    return has_products() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `F.linear` of a matrix, with no gradient."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def packed(weight: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
    """Return `F.linear` with these weights, which must not change while it is in use.

    A CPU's BLAS copies the weights into its own layout in each product, which with a search's few
    rows takes a fifth of the time. oneDNN can keep that copy, but gives no gradient.
    """
    can_keep = (
        torch.is_inference_mode_enabled()
        and weight.is_cpu
        and weight.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and has_products()
    )
    if not can_keep:
        return lambda states: F.linear(states, weight, bias)
    kept = torch.ops.mkldnn._reorder_linear_weight(weight, None)
    return lambda states: torch.ops.mkldnn._linear_pointwise(states, kept, bias, "none", [], "")
