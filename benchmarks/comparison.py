"""Two sides' repeated runs, and the ratio of their medians."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.host import Failed, Result

SECONDS = "s"


@dataclass(frozen=True)
class Side:
    """One side's runs. Each has a `value` and `megabytes`, and may have a `score`."""

    runs: list[Result]

    @property
    def value(self) -> float:
        return median(run["value"] for run in self.runs)

    @property
    def spread(self) -> float:
        """The range of the runs, as a share of their median."""
        values = [run["value"] for run in self.runs]
        return (max(values) - min(values)) / self.value

    @property
    def megabytes(self) -> float:
        return max(run["megabytes"] for run in self.runs)

    @property
    def score(self) -> float:
        return median(run["score"] for run in self.runs)

    @property
    def capped(self) -> bool:
        """Whether a run was given up before it reached its goal."""
        return any(run.get("capped") for run in self.runs)


@dataclass(frozen=True)
class Comparison:
    """Values are in `unit`: seconds, of which fewer are better, or else some rate."""

    against: str
    unit: str
    ours: Side
    peer: Side
    note: str = ""

    @property
    def ratio(self) -> float:
        """How many times faster Leyden is; a lower bound if the peer was capped."""
        ratio = self.ours.value / self.peer.value
        return 1 / ratio if self.unit == SECONDS else ratio


def alternate(
    ours: Callable[[], Result], peer: Callable[[], Result], runs: int
) -> tuple[Side, Side]:
    """Run the sides in turn, so that a machine's changing speed touches both alike."""
    pairs = [(ours(), peer()) for _ in range(runs)]
    return Side([first for first, _ in pairs]), Side([second for _, second in pairs])


class Ladder:
    """Times the shortest of some schedules that reaches a score. Those that miss cost nothing.

    A rate that falls to zero reaches a score sooner than any early stop of a longer schedule.

    Args:
        train: Runs a schedule of some length, and returns its seconds and final score.
        may_cap: If the longest misses too, return it as `capped`, and do not fail.
    """

    def __init__(
        self, train: Callable[[int], Result], lengths: Sequence[int], goal: float, may_cap: bool
    ) -> None:
        self.train, self.lengths, self.goal, self.may_cap = train, list(lengths), goal, may_cap

    def __call__(self) -> Result:
        while (found := self.train(self.lengths[0]))["score"] < self.goal and self.lengths[1:]:
            del self.lengths[0]
        capped = found["score"] < self.goal
        if capped and not self.may_cap:
            raise Failed(f"The longest schedule reached {found['score']:.3f}, not {self.goal}.")
        return {**found, "length": self.lengths[0], "capped": capped}
