"""Working on an accelerator without making the host wait for it."""

import torch
from torch import Tensor


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """Return a host tensor on a device. A plain copy would wait for all that a GPU has queued."""
    if device.type != "cuda":
        return tensor.to(device)
    if not torch.compiler.is_compiling():  # the compiler cannot trace pinning
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def runs_ahead(device: torch.device) -> bool:
    """Whether work is queued, so that a shape which depends on a tensor's values costs a wait."""
    return device.type != "cpu"
