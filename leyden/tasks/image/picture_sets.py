"""What a linear probe needs of the data: whole splits at once, and a place to keep features."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from torch import Tensor


class PictureSet(NamedTuple):
    """A split's pictures, as they are scored. See `EvaluationBatch` for the other fields.

    Attributes:
        pixels: From some rows to their [rows, 3, size, size] bytes.
        mirrors: Their mirror images are to be learnt too.
        is_held_out: They were taken from the training pictures, and are no split of the user's.
    """

    pixels: Callable[[Sequence[int]], Tensor]
    labels: Tensor
    names: list[str]
    digests: list[int]
    groups: list[int]
    mirrors: bool = False
    is_held_out: bool = False


class Features(Protocol):
    """One encoder's features, by each picture's digest."""

    def __contains__(self, digest: int) -> bool: ...

    def get(self, digests: Iterable[int]) -> dict[int, Tensor]:
        """Return those that are kept."""

    def add(self, features: Mapping[int, Tensor]) -> None:
        """Keep these."""


@runtime_checkable
class HasPictureSets(Protocol):
    """A datamodule that a linear probe can be fitted to."""

    def picture_set(self, split: str) -> PictureSet:
        """Return `train` or `val`."""

    def leave_out(self, rows: Sequence[int]) -> None:
        """Put these rows of `train` in no training batch."""

    def feature_cache(self, encoder: str) -> Features:
        """Return the features that are kept under an encoder's name."""
