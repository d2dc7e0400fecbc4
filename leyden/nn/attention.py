"""Fused attention over batches whose shapes change at every step."""

from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

# All but cuDNN's, which torch prefers on recent GPUs, and which builds a plan for each new shape.
_ANY_SHAPE = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """Scaled dot-product attention (Vaswani et al. 2017). `mask` is true where a key is seen."""
    is_a_step = not torch.is_grad_enabled() and queries.size(-2) == 1 and not causal
    if is_a_step and queries.is_cpu and queries.dtype == torch.float32 and not dropout:
        # A CPU's fused kernel takes twice as long over a search's single queries.
        scores = (queries @ keys.mT).mul_(queries.size(-1) ** -0.5 if scale is None else scale)
        scores = scores if mask is None else scores.masked_fill_(~mask, -torch.inf)
        return scores.softmax(-1) @ values
    with sdpa_kernel(_ANY_SHAPE) if queries.is_cuda else nullcontext():
        return F.scaled_dot_product_attention(
            queries, keys, values, mask, dropout, causal, scale=scale
        )
