"""A sweep file in W&B's format."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leyden.config import yaml_reader
from leyden.errors import UserError, require
from leyden.io.metric_names import lower_is_better
from leyden.sweeps.command import Command
from leyden.sweeps.hyperband import Hyperband
from leyden.sweeps.section import Section
from leyden.sweeps.space import Space

_SEARCH = ("method", "metric", "parameters", "early_terminate", "program", "command")
_LABELS = ("name", "description", "project", "entity")


@dataclass(frozen=True)
class Metric:
    """What trials are ranked by, and any score that is good enough to end the sweep."""

    name: str
    goal: str
    target: float | None

    @classmethod
    def read(cls, section: Section) -> "Metric":
        section.allow("name", "goal", "target")
        name = section.text("name")
        require(
            not re.search(r"(^|/)test($|[/_])", name, re.IGNORECASE),
            f"metric.name cannot be {name}: test data must never choose a model. Use "
            f"{re.sub('(?i)test', 'val', name, count=1)}.",
        )
        # W&B minimises by default, which for a known score would crown the worst trial.
        usual = "minimize" if lower_is_better(name, if_unknown=True) else "maximize"
        goal = section.choice("goal", ["maximize", "minimize"], usual)
        return cls(name, goal, section.number("target") if "target" in section else None)

    @property
    def sign(self) -> int:
        """What to multiply a score by, so that lower is better."""
        return 1 if self.goal == "minimize" else -1

    def reached(self, score: float) -> bool:
        return self.target is not None and self.sign * score <= self.sign * self.target


@dataclass(frozen=True)
class Sweep:
    """A file's contents, checked.

    Attributes:
        limit: The number of trials that `run_cap` and a grid allow, if there is an end to them.
        labels: Its name, description, project and entity, where it has them.
        search: The keys that decide what the trials are, as they were written.
    """

    method: str
    metric: Metric
    space: Space
    hyperband: Hyperband | None
    command: Command
    limit: int | None
    labels: dict[str, str]
    search: dict[str, Any]

    @classmethod
    def read(cls, path: Path, run_cap: int | None = None) -> "Sweep":
        contents = yaml_reader.read_mapping(path)
        try:
            return cls.of(contents, run_cap)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None

    @classmethod
    def of(cls, contents: dict[str, Any], run_cap: int | None = None) -> "Sweep":
        top = Section(contents)
        top.allow(*_SEARCH, "run_cap", *_LABELS)
        method = top.choice("method", ["grid", "random", "bayes"])
        metric = Metric.read(top.section("metric"))
        space = Space.read(top.section("parameters"), grid=method == "grid")
        stops = "early_terminate" in top
        hyperband = Hyperband.read(top.section("early_terminate")) if stops else None
        command = Command.read(top)
        limits = [top.count("run_cap")] if "run_cap" in top else []
        limits = limits if run_cap is None else [run_cap]
        limits += [space.grid_size()] if method == "grid" else []
        labels = {key: top.text(key) for key in _LABELS if key in top}
        search = {key: contents.get(key) for key in _SEARCH}
        search["metric"] = [metric.name, metric.goal]
        try:
            search = json.loads(json.dumps(search, allow_nan=False))
        except (TypeError, ValueError):
            raise UserError(
                "parameters can hold only text, finite numbers, booleans, null, lists and mappings."
            ) from None
        limit = min(limits, default=None)
        return cls(method, metric, space, hyperband, command, limit, labels, search)
