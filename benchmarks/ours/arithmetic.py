"""How many floating-point operations a step needs, and how many the host can do."""

import time
from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from leyden.training.kernels import chosen

_SIDE = 2048


def operations(step: Callable[[], object], times: int) -> float:
    """Return a step's mean operations in matrix products and convolutions, the optimizer's too."""
    # The counter cannot see into a CPU's fused attention and LSTM.
    plain = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with plain, sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        for _ in range(times):
            step()
    return counter.get_total_flops() / times


def peak_rate(tries: int = 12) -> float:
    """Return the best operations a second of a large product, by any kernels that a fit may use."""
    matrix = torch.randn(_SIDE, _SIDE)
    forms = [matrix, matrix.to_mkldnn()] if torch.backends.mkldnn.is_available() else [matrix]
    forms += [matrix.bfloat16()] if chosen("auto", in_fp32_on_a_cpu=True) == "bf16" else []
    seconds = []
    for form in forms * tries:
        began = time.perf_counter()
        torch.nn.functional.linear(form, form)
        seconds.append(time.perf_counter() - began)
    return 2 * _SIDE**3 / min(seconds)
