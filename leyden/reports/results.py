"""Each configuration's scores over its seeds, and how they differ from the first one's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

from leyden.errors import require, suggestion
from leyden.io.experiment_folder import ExperimentFolder
from leyden.io.metric_names import headlines
from leyden.io.recorded_test import RecordedTest
from leyden.reports import seeds
from leyden.reports.runs import Run
from leyden.reports.seeds import SeedGroup
from leyden.statistics import paired
from leyden.statistics.paired import Difference

SIGNIFICANCE = 0.05
_MOST_SETTINGS, _LONGEST_NAME = 3, 100


@dataclass(frozen=True)
class Row:
    """A configuration.

    Attributes:
        name: What sets it apart.
        label: Its folder.
        runs: One for each seed that counts.
        scores: Each of those runs'.
    """

    name: str
    label: str
    runs: list[Run]
    scores: list[dict[str, float]]

    @property
    def tests(self) -> list[RecordedTest]:
        return [run.tested for run in self.runs if run.tested]

    def mean(self, metric: str) -> float | None:
        """Return None unless every seed has the metric."""
        return fmean(values) if (values := self._values(metric)) else None

    def spread(self, metric: str) -> float | None:
        return stdev(values) if len(values := self._values(metric)) > 1 else None

    def interval(self, metric: str) -> tuple[float, float] | None:
        """Return a lone run's, which is over the test items."""
        low, high = (self._values(f"{metric}/{end}") for end in ("low", "high"))
        return (low[0], high[0]) if len(low) == len(high) == 1 else None

    def _values(self, metric: str) -> list[float]:
        complete = all(metric in each for each in self.scores)
        return [each[metric] for each in self.scores] if complete else []


@dataclass(frozen=True)
class Contrast:
    """A row against the first, on one metric. `p_holm` allows for all the others."""

    row: int
    metric: str
    found: Difference
    p_holm: float

    @property
    def is_significant(self) -> bool:
        return self.p_holm < SIGNIFICANCE


class Results:
    """Test scores if any run has them, and otherwise the best validation's.

    Args:
        wanted: The metrics to keep, with or without their split; by default the headline ones.
        groups: The rows' runs; by default, those that differ only in their seed.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        wanted: Sequence[str] = (),
        groups: Sequence[SeedGroup] | None = None,
    ) -> None:
        self.split = "test" if any(run.tested for run in runs) else "val"
        self._groups = groups or seeds.groups(runs)
        counted = [(group, self._counted(group)) for group in self._groups]
        counted = [(group, own) for group, own in counted if own or groups]
        differing = seeds.differences([(own or group.runs)[0] for group, own in counted])
        self.rows: list[Row] = []
        for at, (group, own) in enumerate(counted):
            label = self._label(group)
            self.rows.append(Row(_name(differing, at) or label, label, own, [*map(_scores, own)]))
        every = list(dict.fromkeys(x for row in self.rows for each in row.scores for x in each))
        named = dict.fromkeys(self._named(name, every) for name in wanted)
        self.metrics = list(named) or headlines(every)

    def left_out(self) -> list[str]:
        """Say why any run does not count."""
        said = []
        for run in self._uncounted():
            if self.split == "test" and not run.tested:
                why = f"it has no test scores; `test --run_dir {run.folder.path}` records them"
            else:
                why = "it repeats a seed" if run.status == "finished" else "it has not finished"
            said.append(f"{run.name} is left out: {why}.")
        return said

    def lost_runs(self) -> int:
        """Return how many of those are not mere repeats, such as a seed that diverged."""
        untested = self.split == "test"
        return sum(x.status != "finished" or (untested and not x.tested) for x in self._uncounted())

    def caveat(self) -> str | None:
        """Say so if validation scores stand side by side that are of different data."""
        runs = [run for row in self.rows for run in row.runs]
        return validation_mismatch(runs) if self.split == "val" else None

    def mismatch(self) -> str | None:
        """Say which two runs were tested on different data, if any were."""
        tested = [(x, x.tested.outcome.checksums) for y in self.rows for x in y.runs if x.tested]
        tested = [(run, sums) for run, sums in tested if sums]
        for at, (run, sums) in enumerate(tested):
            for earlier, known in tested[:at]:
                shared = sums.keys() & known.keys()
                if not shared or any(sums[part] != known[part] for part in shared):
                    sizes = _size(earlier), _size(run)
                    told = f": {', and '.join(sizes)}" if all(sizes) else ""
                    return (
                        f"{earlier.name} and {run.name} were tested on different data, so their "
                        f"scores do not compare{told}. Test both on the same examples."
                    )
        return None

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """Every later row against the first, on each metric whose items both have."""
        require(not (mismatch := self.mismatch()), str(mismatch))
        first, tested = self.rows[0].tests, dict[tuple[int, str], Difference]()
        for unit in first[0].sizes if first and len(self.rows) > 1 else ():
            pairs = {
                (at, metric): (before, after)
                for metric in self.metrics
                if (before := _statistics(first, unit, metric))
                for at, row in enumerate(self.rows[1:], 1)
                if (after := _statistics(row.tests, unit, metric))
            }
            if pairs:
                tested |= dict(zip(pairs, paired.differences(list(pairs.values())), strict=True))
        adjusted = dict(zip(tested, paired.holm([x.p for x in tested.values()]), strict=True))
        order = sorted(tested, key=lambda key: (key[0], self.metrics.index(key[1])))
        return [Contrast(at, x, tested[at, x], adjusted[at, x]) for at, x in order]

    def protocols(self) -> list[dict[str, str]]:
        """Return how each counted run's scores were computed."""
        runs = [run for row in self.rows for run in row.runs]
        return [x.tested.outcome.protocol if x.tested else x.protocol for x in runs]

    def _uncounted(self) -> list[Run]:
        counted = {id(run) for row in self.rows for run in row.runs}
        return [x for group in self._groups for x in group.runs if id(x) not in counted]

    def _counted(self, group: SeedGroup) -> list[Run]:
        usable = SeedGroup("", [x for x in group.runs if x.tested or self.split == "val"])
        return usable.finished_seeds or usable.runs[:1]

    def _label(self, group: SeedGroup) -> str:
        first, *others = group.runs
        parents = Counter(x.folder.path.resolve().parent for y in self._groups for x in y.runs)
        parent = first.folder.path.resolve().parent
        together = all(run.folder.path.resolve().parent == parent for run in others)
        alone = together and parents[parent] == len(group.runs)
        if alone and (others or ExperimentFolder.around(first.folder)):
            return first.name.rpartition("/")[0] or parent.name
        return first.name + (f" and {len(others)} more" if others else "")

    def _named(self, name: str, every: list[str]) -> str:
        require(
            self.split == "val" or not name.startswith("val/"),
            f"--metrics: these runs have been tested, so they are compared on test/{name[4:]}.",
        )
        whole = name if name.startswith(f"{self.split}/") else f"{self.split}/{name}"
        require(whole in every, f"--metrics: no run has {whole}.{suggestion(whole, every)}")
        return whole


def validation_mismatch(runs: Sequence[Run]) -> str | None:
    if len({run.validation_fingerprint for run in runs} - {frozenset()}) > 1:
        return "These runs were validated on different data, so their scores do not compare."
    return None


def _scores(run: Run) -> dict[str, float]:
    return run.tested.outcome.scores if run.tested else run.validation


def _name(differing: dict[str, list[str]], at: int) -> str:
    """Other data has other checksums too, which name it only if no setting does."""
    own = {key: x[at] for key, x in differing.items() if key != seeds.SEED}
    settings = [f"{key}={x}" for key, x in own.items() if not key.startswith("checksum")]
    settings = settings or [f"{key}={x}" for key, x in own.items()]
    name = ", ".join(settings)
    return name if len(settings) <= _MOST_SETTINGS and len(name) <= _LONGEST_NAME else ""


def _size(run: Run) -> str:
    sizes = run.tested.sizes if run.tested else {}
    return " and ".join(f"{count:,} {unit}" for unit, count in sizes.items())


def _statistics(tests: Sequence[RecordedTest], unit: str, metric: str) -> paired.Seeds:
    """Return each seed's, if they all have them."""
    tallies = [test.tallies[unit] for test in tests if unit in test.sizes]
    found = [tally.statistics[metric] for tally in tallies if metric in tally.statistics]
    return found if len(found) == len(tests) else []
