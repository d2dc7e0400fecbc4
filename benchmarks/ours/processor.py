"""The processor's class, since a ratio holds only for processors like it."""

from typing import Any

import torch

from leyden.training import products


def describe() -> dict[str, Any]:
    """Return its name with its widest vectors, and whether it multiplies in bf16."""
    bf16 = products.has_bf16()
    maker = " ".join(torch.cpu.get_capabilities().get("cpu_name", "").split()[:2])
    vectors = torch.backends.cpu.get_cpu_capability()
    return {"name": f"{maker}, {vectors}{', bf16' * bf16}".lstrip(", "), "bf16": bf16}
