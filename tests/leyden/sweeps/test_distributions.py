"""W&B's distributions, against scipy's."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from leyden.errors import UserError
from leyden.sweeps import distributions
from leyden.sweeps.section import Section

shares = st.floats(0.001, 0.999)
REFERENCES = {
    "uniform": ({"min": -1, "max": 30}, stats.uniform(-1, 31)),
    "log_uniform": ({"min": -2, "max": 3}, stats.loguniform(math.exp(-2), math.exp(3))),
    "log_uniform_values": ({"min": 0.01, "max": 50}, stats.loguniform(0.01, 50)),
    "inv_log_uniform": ({"min": -2, "max": 3}, stats.loguniform(math.exp(-3), math.exp(2))),
    "inv_log_uniform_values": ({"min": 0.01, "max": 50}, stats.loguniform(0.01, 50)),
    "normal": ({"mu": 3, "sigma": 20}, stats.norm(3, 20)),
    "log_normal": ({"mu": 1, "sigma": 0.5}, stats.lognorm(0.5, scale=math.e)),
    "beta": ({"a": 2, "b": 5}, stats.beta(2, 5)),
}


def read(grid=False, **keys):
    return distributions.read(Section(keys, "p"), grid)


@pytest.mark.parametrize("name", REFERENCES)
@settings(max_examples=15)
@given(shares)
def test_quantiles_are_scipys(name, share):
    keys, reference = REFERENCES[name]
    assert read(distribution=name, **keys).at(share) == pytest.approx(reference.ppf(share))


@pytest.mark.parametrize("name", [name for name in REFERENCES if not name.startswith("inv")])
@settings(max_examples=15)
@given(shares, st.sampled_from([0.05, 0.3, 1, 2.0]))
def test_a_rounded_value_is_the_nearest_multiple_and_whole_if_q_is(name, share, q):
    keys, reference = REFERENCES[name]
    value = read(distribution=f"q_{name}", q=q, **keys).at(share)
    assert abs(value - reference.ppf(share)) <= q / 2 + 1e-9
    assert value / q == pytest.approx(round(value / q))
    assert value == round(value, 2)
    assert isinstance(value, int) == (q >= 1)


@given(st.integers(-50, 50), st.integers(1, 9))
def test_whole_bounds_give_each_whole_number_equally(low, width):
    spread, count = read(min=low, max=low + width), 10 * (width + 1)
    drawn = [spread.at((n + 0.5) / count) for n in range(count)]
    assert drawn == sorted(list(range(low, low + width + 1)) * 10)
    assert (spread.at(0), spread.at(1)) == (low, low + width)


def test_probabilities_are_kept():
    spread = read(values=["never", None, [1], "nor this"], probabilities=[0, 0.25, 0.75, 0])
    assert [spread.at((n + 0.5) / 100) for n in range(100)] == [None] * 25 + [[1]] * 75
    assert (spread.at(0), spread.at(1)) == (None, [1])


def test_defaults_are_those_of_wandb():
    assert read(min=0, max=1.0).at(0.25) == 0.25
    assert read(distribution="normal").at(0.975) == pytest.approx(1.96, abs=1e-3)
    assert read(distribution="beta").at(0.3) == pytest.approx(0.3)
    assert read(distribution="q_uniform", min=0, max=10).at(0.33) == 3
    assert read(value=None).values == [None]


def test_a_grid_goes_through_ranges():
    assert read(grid=True, min=1, max=3).values == [1, 2, 3]
    tenths = read(grid=True, distribution="q_uniform", min=0.1, max=0.4, q=0.1)
    assert tenths.values == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"distribution": "loguniform", "min": 1, "max": 2}, "p.distribution cannot be"),
        ({"min": 2, "max": 1}, "p.max cannot be 1; give a number above 2"),
        ({"min": "a", "max": 1}, "p.min cannot be 'a'"),
        ({"min": 1}, "p.max is missing"),
        ({"min": 1, "max": 9, "q": 2}, "p.q is not supported"),
        ({"valeus": [1]}, "Did you mean values"),
        ({"values": 3}, "give a list"),
        ({"values": [1], "value": 1}, "p.value is not supported"),
        ({"values": [1, 2], "probabilities": [0.5, 0.6]}, "add to 1"),
        ({"distribution": "log_uniform_values", "min": 0, "max": 1}, "above 0"),
        ({"distribution": "log_uniform", "min": 1, "max": 1000}, "log_uniform_values takes"),
        ({"distribution": "int_uniform", "min": 0.5, "max": 3}, "whole numbers"),
        ({"grid": True, "min": 0.0, "max": 1.0}, "a grid cannot go through uniform"),
        ({"grid": True, "min": 0, "max": 10**12}, "over 10,000 values"),
    ],
)
def test_a_mistake_is_named(keys, words):
    with pytest.raises(UserError, match=words):
        read(**keys)
