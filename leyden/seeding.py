"""Seeds as pure functions of what they are for, so that no random state needs saving."""

import hashlib
import os
import random

import numpy as np
import torch
from torch import Tensor

_LOW_32 = 2**32 - 1


def derive_seed(*parts: object) -> int:
    """Return a 63-bit seed that depends only on `parts`, in any process on any machine."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def mixed(keys: Tensor, salt: Tensor | int) -> Tensor:
    """Return new keys, non-negative, that look unrelated to the old. Products wrap around."""
    keys = keys * 0x5851F42D4C957F2D + salt
    for _ in range(2):
        keys = (keys ^ ((keys >> 32) & _LOW_32)) * 0x2545F4914F6CDD1D
    return (keys ^ ((keys >> 32) & _LOW_32)) & (2**62 - 1)


def run_seed() -> int:
    """Return the seed that `seed_everything` set, or 0."""
    return int(os.environ.get("PL_GLOBAL_SEED", "0"))


def seed_generators(seed: int) -> None:
    """Seed the CPU generators of torch, NumPy and Python."""
    # `torch.manual_seed` would also queue a call for every accelerator that is not yet in use.
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)
