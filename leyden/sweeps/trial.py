"""What is known of one trial."""

from dataclasses import dataclass, field
from typing import Literal

from leyden.sweeps.space import Point

Status = Literal["finished", "stopped", "running", "failed"]


@dataclass(frozen=True)
class Outcome:
    """How a trial stands.

    Attributes:
        config: A finished trial's `config.yaml`, so that any machine can write `best.yaml`.
        verdict: A finished trial's, with any `reason`, as its `summary.json` has them.
    """

    status: Status
    score: float | None = None
    error: str | None = None
    config: str | None = None
    verdict: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Trial:
    """A trial as the storage has it.

    Attributes:
        folder_id: The id of the sweep folder that holds its files.
        point: None until every parameter has been drawn.
        at_bands: Its values at the Hyperband bands that it has reached.
    """

    number: int
    folder_id: str
    point: Point | None
    outcome: Outcome
    at_bands: dict[int, float] = field(default_factory=dict)
