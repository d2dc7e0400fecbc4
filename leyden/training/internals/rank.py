"""The rank that Lightning and torchmetrics settle on as they are imported."""

import os

from lightning_fabric.utilities import rank_zero
from torchmetrics.utilities import prints


def read_rank_again() -> None:
    """Take it from the environment as it is now, as a forked process must."""
    rank_zero.rank_zero_only.rank = rank_zero._get_rank() or 0  # type: ignore[attr-defined]
    prints.rank_zero_only.rank = int(os.environ.get("LOCAL_RANK", 0))  # type: ignore[attr-defined]
