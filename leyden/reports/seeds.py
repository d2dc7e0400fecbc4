"""Which runs differ only in their seed, and their mean and spread."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from leyden.config.setting_names import WITHOUT_EFFECT
from leyden.io.experiment_folder import ExperimentFolder
from leyden.reports.components import setting
from leyden.reports.curves import Curve
from leyden.reports.markup import MISSING
from leyden.reports.runs import Run

SEED = "seed_everything"


@dataclass(frozen=True)
class SeedGroup:
    """Runs that are alike but for their seeds."""

    name: str
    runs: list[Run]

    @property
    def finished_seeds(self) -> list[Run]:
        """A finished run for each seed. A repeated seed would understate the spread."""
        finished = (run for run in self.runs if run.status == "finished")
        by_seed: dict[str, Run] = {}
        for run in finished:
            by_seed.setdefault(setting(run.settings.get(SEED)), run)
        return list(by_seed.values())

    def curve(self, metric: str) -> tuple[Curve, list[float]]:
        """Return the mean and the standard deviation at the steps that every seed has logged."""
        seeds = [dict(run.curves.get(metric, ())) for run in self.finished_seeds]
        means, spreads = [], []
        for step in seeds[0] if len(seeds) > 1 else ():
            if all(step in seed for seed in seeds):
                mean = fmean(seed[step] for seed in seeds)
                means.append((step, mean))
                # `stdev` works in exact fractions, which is too slow for long curves.
                spreads.append(
                    (sum((x[step] - mean) ** 2 for x in seeds) / (len(seeds) - 1)) ** 0.5
                )
        return means, spreads


def differences(runs: Sequence[Run]) -> dict[str, list[str]]:
    """Return each run's value of whatever could change a result and is not the same in all."""
    known = [_conditions(run) for run in runs]
    keys = dict.fromkeys(key for each in known for key in each)
    return {
        key: [each.get(key, MISSING) for each in known]
        for key in keys
        if len({each.get(key) for each in known if each}) > 1
    }


def groups(runs: Sequence[Run]) -> list[SeedGroup]:
    """Return the configurations.

    No setting shows a change of code. Another experiment's folder does, as does a seed that was
    run twice with different results.
    """
    differing = {key: values for key, values in differences(runs).items() if key != SEED}
    kinds: dict[object, list[int]] = defaultdict(list)
    for at, run in enumerate(runs):
        experiment = ExperimentFolder.around(run.folder)
        kind = (experiment and experiment.path.resolve(), *(x[at] for x in differing.values()))
        kinds[kind if run.settings else at].append(at)
    places = sorted(each for alike in kinds.values() for each in _versions(runs, alike))
    found = []
    for first, *others in places:
        named = ", ".join(f"{key}={values[first]}" for key, values in differing.items())
        name = runs[first].name + (f" and {len(others)} more" if others else "")
        telling = others and 0 < len(named) <= 60
        found.append(SeedGroup(named if telling else name, [runs[at] for at in (first, *others)]))
    return found


def _versions(runs: Sequence[Run], places: list[int]) -> list[list[int]]:
    """Divide runs of the same settings, if a seed that was run twice shows that the code changed.

    They go by their folders. In one folder they go by their order, if each version has every
    seed. Otherwise nothing tells which version a run is of, and it stands alone.
    """
    outcomes: dict[str, list[object]] = defaultdict(list)
    versions: dict[object, list[int]] = defaultdict(list)
    folders: dict[object, list[int]] = defaultdict(list)
    for at in places:
        run = runs[at]
        seen = outcomes[setting(run.settings.get(SEED))]
        outcome = run.validation, run.curves.get("train/loss")
        seen += [outcome] if run.status == "finished" and outcome not in seen else []
        versions[seen.index(outcome) if outcome in seen else 0].append(at)
        folders[run.folder.path.resolve().parent].append(at)
    if len(versions) == 1:
        return [places]
    if 1 < len(folders) < len(places):
        return [each for alike in folders.values() for each in _versions(runs, alike)]
    is_even = len({len(seen) for seen in outcomes.values() if seen}) == 1
    return list(versions.values()) if is_even else [[at] for at in places]


def _conditions(run: Run) -> dict[str, str]:
    """The same settings give another result on other data, or under a launcher's other ranks."""
    if not run.settings:
        return {}
    found = {
        key: setting(x) for key, x in run.settings.items() if not key.startswith(WITHOUT_EFFECT)
    }
    if run.tested:
        found |= {key: setting(x) for key, x in run.tested.outcome.settings.items()}
    found |= {f"checksum of {role}": str(x)[:10] for role, x in run.summary_at("checksums").items()}
    return found | {"processes": str(run.summary_at("hardware").get("processes", MISSING))}
