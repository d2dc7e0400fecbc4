"""Running out of memory, as one message that names the settings to lower."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from leyden.errors import LeydenError

# Only torch's own GPU allocator has a class for it. CUDA's libraries and the host's have words.
_ON_A_GPU = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED", "MPS backend out of memory")
_ON_THE_HOST = ("DefaultCPUAllocator", "std::bad_alloc")


class OutOfMemory(LeydenError):
    """The host or a device could not hold a tensor."""


@contextmanager
def explained(settings: Callable[[], Mapping[str, Any]]) -> Iterator[None]:
    """Turn a failed allocation into `OutOfMemory`. `settings` returns the resolved config."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        text = str(error)
        if isinstance(error, torch.OutOfMemoryError) or any(x in text for x in _ON_A_GPU):
            place = "GPU"
        elif isinstance(error, MemoryError) or any(x in text for x in _ON_THE_HOST):
            place = "machine"
        else:
            raise
        sizes = " or ".join(_batch_sizes(settings())) or "the batch size"
        raise OutOfMemory(
            f"The {place} ran out of memory. Lower {sizes}, or use a smaller model."
        ) from error


def _batch_sizes(config: Mapping[str, Any]) -> Iterator[str]:
    for section in ("data", "model"):
        given = (config.get(section) or {}).get("init_args", {})
        for name, value in given.items():
            if "batch" in name.split("_") and type(value) is int:
                yield f"--{section}.{name} (now {value})"
