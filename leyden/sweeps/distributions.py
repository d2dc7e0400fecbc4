"""W&B's distributions.

Optuna has no normal, beta or weighted ones. So it searches each over its quantiles, from 0 to 1,
which gives exactly W&B's distribution at random and the same prior to a Bayesian search.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist
from typing import Any

from leyden.errors import UserError, require
from leyden.sweeps.section import Section, is_finite_number

QuantileFunction = Callable[[float], Any]

_RANGES = ("uniform", "log_uniform", "log_uniform_values")
_ROUNDABLE = (*_RANGES, "normal", "log_normal", "beta")
NAMES = (
    "constant",
    "categorical",
    "categorical_w_probabilities",
    "int_uniform",
    "inv_log_uniform",
    "inv_log_uniform_values",
    *_ROUNDABLE,
    *(f"q_{name}" for name in _ROUNDABLE),
)
_KEYS = ("value", "values", "probabilities", "min", "max", "q", "mu", "sigma", "a", "b")
_EDGE = 1e-9  # a normal's quantiles at 0 and 1 are infinite
_MAX_GRID_VALUES = 10_000


@dataclass(frozen=True)
class Categorical:
    """Values that have no order and equal chances. A search draws the index of one."""

    values: list[Any]

    def at(self, index: float) -> Any:
        return self.values[int(index)]


@dataclass(frozen=True)
class InverseCdf:
    """Any other distribution, given by its inverse CDF. A search draws a quantile."""

    quantiles: QuantileFunction

    def at(self, quantile: float) -> Any:
        return self.quantiles(min(max(quantile, _EDGE), 1 - _EDGE))


def read(section: Section, grid: bool = False) -> Categorical | InverseCdf:
    """Return one parameter's distribution, which in a grid is always a `Categorical`."""
    section.allow("distribution", *_KEYS)
    name = section.choice("distribution", NAMES, _implied(section))
    if name == "constant":
        section.allow("distribution", "value")
        require("value" in section.contents, f"{section.path('value')} is missing; add it.")
        return Categorical([section.contents["value"]])
    if name == "categorical":
        section.allow("distribution", "values")
        return Categorical(section.items("values"))
    try:
        distribution = InverseCdf(_quantiles(name, section))
        ends = [distribution.at(0), distribution.at(1)]
        if any(isinstance(end, float) and not math.isfinite(end) for end in ends):
            raise OverflowError
    except OverflowError:
        exponents = name.endswith("log_uniform")
        remedy = f"Its min and max are exponents; {name}_values takes the values themselves."
        raise UserError(
            f"{section.name}: {name} reaches infinity. {remedy if exponents else 'Narrow it.'}"
        ) from None
    return Categorical(_grid_values(name, section)) if grid else distribution


def _implied(section: Section) -> str | None:
    if "probabilities" in section:
        return "categorical_w_probabilities"
    if "values" in section.contents:
        return "categorical"
    if "value" in section.contents:
        return "constant"
    bounds = [section.contents[key] for key in ("min", "max") if key in section]
    if not bounds:
        return None
    return "int_uniform" if all(type(bound) is int for bound in bounds) else "uniform"


def _quantiles(name: str, section: Section) -> QuantileFunction:
    if name == "categorical_w_probabilities":
        section.allow("distribution", "values", "probabilities")
        return _weighted(section)
    plain, rounded = name.removeprefix("q_"), name.startswith("q_")
    keys = ("a", "b") if plain == "beta" else ("mu", "sigma")
    section.allow("distribution", *(("min", "max") if "uniform" in name else keys), *"q" * rounded)
    quantiles = _bounded(plain, section) if "uniform" in name else _beta_or_normal(plain, section)
    if not rounded:
        return quantiles
    q = section.number("q", 1, above=0)
    return lambda quantile: _tidy(round(quantiles(quantile) / q) * q, q)


def _weighted(section: Section) -> QuantileFunction:
    values, chances = section.items("values"), section.items("probabilities")
    require(
        len(chances) == len(values)
        and all(is_finite_number(chance) and chance >= 0 for chance in chances)
        and math.isclose(sum(chances), 1, abs_tol=1e-5),
        f"{section.path('probabilities')} needs a chance for each value, and they must add to 1.",
    )
    edges = list(accumulate(chances))
    return lambda quantile: values[bisect_right(edges, quantile * edges[-1])]


def _bounded(name: str, section: Section) -> QuantileFunction:
    low = section.number("min", above=0 if name.endswith("_values") else None)
    high = section.number("max", above=low)
    if name == "int_uniform":
        whole = type(low) is type(high) is int
        require(whole, f"{section.name}: int_uniform needs whole numbers as min and max.")
        return lambda quantile: low + math.floor(quantile * (high - low + 1))
    if name == "uniform":
        return lambda quantile: low + quantile * (high - low)
    if name.endswith("_values"):  # the inverse of a log-uniform value is log-uniform too
        low, high = math.log(low), math.log(high)
    elif name == "inv_log_uniform":
        low, high = -high, -low
    return lambda quantile: math.exp(low + quantile * (high - low))


def _beta_or_normal(name: str, section: Section) -> QuantileFunction:
    if name == "beta":
        from scipy.special import betaincinv  # slow to import, and seldom needed

        a, b = section.number("a", 1, above=0), section.number("b", 1, above=0)
        return lambda quantile: float(betaincinv(a, b, quantile))
    normal = NormalDist(section.number("mu", 0), section.number("sigma", 1, above=0))
    if name == "normal":
        return normal.inv_cdf
    return lambda quantile: math.exp(normal.inv_cdf(quantile))


def _grid_values(name: str, section: Section) -> list[Any]:
    require(
        name in ("int_uniform", "q_uniform"),
        f"{section.name}: a grid cannot go through {name}. List its values, or use method: random.",
    )
    low, high, q = section.number("min"), section.number("max"), section.number("q", 1)
    # As in W&B, a grid has the max of int_uniform, but not that of q_uniform.
    count = high - low + 1 if name == "int_uniform" else round((high - low) / q, 9)
    require(
        count <= _MAX_GRID_VALUES,
        f"{section.name} has over {_MAX_GRID_VALUES:,} values. Use method: random.",
    )
    return [_tidy(low + step * q, low, q) for step in range(max(1, math.ceil(count)))]


def _tidy(value: float, *parts: float) -> float:
    """Make 64.0 fit a setting that takes whole numbers, and 0.30000000000000004 read 0.3."""
    return round(value) if all(part == int(part) for part in parts) else float(f"{value:.12g}")
