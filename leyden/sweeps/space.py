"""A sweep file's `parameters`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from leyden.config.setting_names import setting
from leyden.errors import require
from leyden.sweeps import distributions
from leyden.sweeps.distributions import Categorical, InverseCdf
from leyden.sweeps.section import Section

# What a search draws: an index or a quantile under each parameter's dotted name.
Point = Mapping[str, float]


@dataclass(frozen=True)
class Parameter:
    """One swept setting.

    Attributes:
        keys: Several if it is nested. A key may have dots of its own, which W&B leaves alone.
    """

    keys: tuple[str, ...]
    distribution: Categorical | InverseCdf

    @property
    def name(self) -> str:
        return ".".join(self.keys)


@dataclass(frozen=True)
class Space:
    """The parameters, sorted by name as W&B sorts them."""

    parameters: list[Parameter]

    @classmethod
    def read(cls, section: Section, grid: bool) -> "Space":
        parameters = sorted(_parameters(section, (), grid), key=lambda each: each.name)
        names = [setting(parameter.name) for parameter in parameters]
        for name in names:
            require(names.count(name) == 1, f"parameters has {name} twice; keep one of them.")
        return cls(parameters)

    def flat(self, point: Point) -> dict[str, Any]:
        """Return a point's values under dotted names."""
        return {each.name: each.distribution.at(point[each.name]) for each in self.parameters}

    def nested(self, point: Point) -> dict[str, Any]:
        """Return a point's values as W&B hands them to its agent."""
        values: dict[str, Any] = {}
        for parameter, value in zip(self.parameters, self.flat(point).values(), strict=True):
            group = values
            for key in parameter.keys[:-1]:
                group = group.setdefault(key, {})
            group[parameter.keys[-1]] = value
        return values

    def choices(self) -> dict[str, list[Any]]:
        """Return the values of the parameters that list theirs."""
        return {
            each.name: each.distribution.values
            for each in self.parameters
            if isinstance(each.distribution, Categorical)
        }

    def grid_size(self) -> int:
        return math.prod(map(len, self.choices().values()))

    def grid_point(self, number: int) -> Point:
        """Count through the grid, the last parameter fastest."""
        point = {}
        for name, values in reversed(self.choices().items()):
            number, point[name] = divmod(number, len(values))
        return point


def _parameters(section: Section, above: tuple[str, ...], grid: bool) -> Iterator[Parameter]:
    require(section.contents, f"{section.name} is empty; name a setting, such as model.lr.")
    for key, contents in section.contents.items():
        require(
            isinstance(key, str) and all(key.split(".")) and not key.startswith("-"),
            f"{section.path(key)} is not the name of a setting. Write it like model.lr.",
        )
        require(
            isinstance(contents, dict) and contents,
            f"{section.path(key)} needs value, values, min and max, or parameters under it.",
        )
        inner = section.section(key)
        if "parameters" in inner.contents:
            inner.allow("parameters")
            yield from _parameters(inner.section("parameters"), (*above, key), grid)
        else:
            yield Parameter((*above, key), distributions.read(inner, grid))
