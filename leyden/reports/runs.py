"""What a report reads of a run folder, which may be old, damaged or still being written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from leyden import exhibits
from leyden.config import yaml_reader
from leyden.config.setting_names import flatten
from leyden.errors import UserError
from leyden.exhibits import Exhibit
from leyden.io.metric_names import baseline_name, is_baseline
from leyden.io.passwords import without_loggers_secrets
from leyden.io.recorded_test import RecordedTest
from leyden.io.run_folder import RunFolder
from leyden.reports import curves
from leyden.reports.curves import Curve
from leyden.reports.markup import is_number

T = TypeVar("T")
_SPLIT_SETTINGS = ("data.split_seed", "data.val_fraction", "data.max_held_out")


@dataclass
class Run:
    """One run.

    Attributes:
        settings: The config, under dotted keys.
        baseline_curves: Each under the name of the metric that it is the baseline of.
        tested: Its recorded test, unless that is stale.
        problems: What could not be read. The rest is still worth showing.
    """

    name: str
    folder: RunFolder
    summary: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    baseline_curves: dict[str, Curve] = field(default_factory=dict)
    tested: RecordedTest | None = None
    problems: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, name: str = "", config: dict[str, Any] | None = None) -> "Run":
        """Read a folder. A caller that holds the config saves the time of parsing it."""
        folder = RunFolder(path)
        run = cls(name or path.resolve().name, folder, folder.read_summary())
        if not run.summary:
            run.problems.append(f"{folder.summary} is missing or damaged.")
        if config is None:
            config = run._read_or(lambda: yaml_reader.read_mapping(folder.config), dict[str, Any]())
        run.settings = dict(flatten(without_loggers_secrets(config)))
        logged = run._read_or(lambda: curves.read(folder.metrics), dict[str, Curve]())
        run.curves, run.baseline_curves = _apart_from_baselines(logged)
        run.tested = run._read_or(run._fresh_test, None)
        return run

    @property
    def status(self) -> str:
        return str(self.summary.get("status") or "unknown")

    @property
    def step(self) -> int:
        """The last step logged or saved. A summary is not rewritten while its run goes on."""
        saved = self.summary.get("step")
        logged = (int(curve[-1][0]) for curve in self.curves.values())
        return max([saved if isinstance(saved, int) else 0, *logged])

    @property
    def best(self) -> dict[str, Any]:
        return self.summary_at("best")

    @property
    def best_step(self) -> int | None:
        return step if isinstance(step := self.best.get("step"), int) else None

    @property
    def validation(self) -> dict[str, float]:
        """The scores of the best validation, with their baselines."""
        return {name: x for name, x in self.summary_at("best", "scores").items() if is_number(x)}

    @property
    def protocol(self) -> dict[str, Any]:
        """How those were computed."""
        return self.summary_at("best", "protocol")

    @property
    def scores(self) -> dict[str, float]:
        """Those of the best validation, without their baselines."""
        return _apart_from_baselines(self.validation)[0]

    @property
    def baselines(self) -> dict[str, float]:
        """The trivial answer's scores, under the names of the model's."""
        return _apart_from_baselines(self.validation)[1]

    @property
    def verdict(self) -> str:
        """`ok` or `failed`; empty if the run is unfinished, or is older than verdicts."""
        return str(self.summary.get("verdict") or "")

    @property
    def reason(self) -> str:
        return str(self.summary.get("reason") or "")

    @property
    def choices(self) -> list[dict[str, Any]]:
        """What a sizing rule chose, each with its `setting`, `value` and `reason`."""
        made = self.summary.get("choices")
        return [x for x in made if isinstance(x, dict)] if isinstance(made, list) else []

    @property
    def monitor(self) -> str:
        """The metric that chose the best checkpoint, or else the first that was scored."""
        return str(self.best.get("monitor") or next(iter(self.scores), ""))

    @property
    def validation_fingerprint(self) -> frozenset[str]:
        """The validation files' checksums; without any, what was held out from and how."""
        known = self.summary_at("checksums")
        for kind in ("val", "train", "mono"):
            if found := [str(x) for role, x in known.items() if role.startswith(kind)]:
                how = () if kind == "val" else _SPLIT_SETTINGS
                return frozenset([*found, *(f"{x} {self.settings.get(x)}" for x in how)])
        return frozenset()

    @property
    def seconds(self) -> float | None:
        spent = [self.summary_at("times").get(f"{x}_seconds") for x in ("training", "validation")]
        return sum(spent) if all(map(is_number, spent)) else None  # type: ignore[arg-type]

    def summary_at(self, *keys: str) -> dict[str, Any]:
        """Return a mapping in the summary, which is empty if it is not there."""
        found: Any = self.summary
        for key in keys:
            found = found[key] if isinstance(found.get(key), dict) else {}
        return found

    def exhibits(self) -> tuple[int | None, list[Exhibit]]:
        """Return the best validation's step and exhibits, or failing those its samples."""
        nothing: tuple[int, list[Exhibit]] = (0, [])
        step, kept = self._read_or(self.folder.read_exhibits, nothing)
        if kept and (self.status == "running" or self.best_step in (None, step)):
            return step, kept
        return self.best_step, exhibits.of_samples(self.best.get("samples") or ())

    def _fresh_test(self) -> RecordedTest | None:
        tested = RecordedTest.of(self.folder)
        if tested and tested.is_stale(self.step):
            raise UserError(
                f"The test scores of {self.name} are stale, and are left out: the run has trained "
                f"further or has another best.ckpt. `test --run_dir {self.folder.path}` renews "
                "them."
            )
        return tested

    def _read_or(self, read: Callable[[], T], otherwise: T) -> T:
        try:
            return read()
        except UserError as error:
            self.problems.append(str(error))
            return otherwise


def _apart_from_baselines(logged: dict[str, T]) -> tuple[dict[str, T], dict[str, T]]:
    """A baseline of nothing that was logged stays among the rest, so that it is still shown."""
    paired = {baseline_name(name): name for name in logged if not is_baseline(name)}
    own = {name: x for name, x in logged.items() if name not in paired}
    return own, {paired[name]: x for name, x in logged.items() if name in paired}


def is_run(path: Path) -> bool:
    folder = RunFolder(path)
    return bool(folder.read_summary()) or (folder.config.is_file() and folder.metrics.is_file())
