"""What the contract must be told about a task."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

PRECISIONS = ("bf16-mixed", "bf16-true", "64-true")


@dataclass(frozen=True)
class Task:
    """A task, as arguments of `fit`. Tests run in empty folders, so paths must be absolute.

    Attributes:
        tiny: The cheapest model that uses everything random or stateful, such as dropout. It is
            trained for 12 steps, many times, and its first 24 batches must all differ.
        small: A run that is long enough to learn.
        metric: A validation score that rises with learning.
        floor: What `small` must beat on it.
        inputs: Two inputs of `predict`, each without its final newline. Where they name files,
            give a function that writes those into a folder and returns the inputs.
        allow_import: The modules outside Leyden that the task's checkpoints name.
        precisions: Those of the three to check.
        shards: Also check `--trainer.strategy sharded`.
        most_ranks: Skip the checks that need more processes than this.
        launched: Let rank 0 start the other ranks. This is slower than starting them together.
    """

    _: KW_ONLY
    tiny: Sequence[str]
    small: Sequence[str]
    metric: str
    floor: float
    inputs: Sequence[str] | Callable[[Path], Sequence[str]]
    allow_import: Sequence[str] = ()
    precisions: Sequence[str] = PRECISIONS
    shards: bool = False
    most_ranks: int = 3
    launched: bool = False
