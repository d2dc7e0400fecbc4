"""The rank that Lightning and torchmetrics settle on as they are imported."""

from lightning_fabric.utilities import rank_zero
from torchmetrics.utilities import prints


def set_rank(rank: int) -> None:
    """Decide whether this process runs what they keep for rank 0, such as their loggers."""
    rank_zero.rank_zero_only.rank = prints.rank_zero_only.rank = rank  # type: ignore[attr-defined]


def read_rank_again() -> None:
    """Take it from the environment as it is now, as a forked process must."""
    set_rank(rank_zero._get_rank() or 0)
