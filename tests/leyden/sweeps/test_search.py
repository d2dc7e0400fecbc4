"""Choosing trials, and stopping them."""

import statistics

import pytest
from scipy import stats

from leyden.sweeps import search
from leyden.sweeps.hyperband import Hyperband
from leyden.sweeps.section import Section
from leyden.sweeps.sweep_file import Sweep
from leyden.sweeps.trial import Outcome, Trial
from tests.leyden.sweeps.sweeping import contents


def explore(method, score, count, goal="maximize", seed=0):
    parameters = {"x": {"min": -10.0, "max": 10.0}, "kind": {"values": [[1], None]}}
    sweep = Sweep.of(contents(parameters, method=method, metric={"name": "val/a", "goal": goal}))
    trials, tried = [], []
    for number in range(count):
        point = search.propose(sweep, seed, number, trials)
        tried.append(sweep.space.flat(point)["x"])
        value = score(tried[-1])
        outcome = Outcome("failed" if value is None else "finished", value)
        trials.append(Trial(number, "here", point, outcome))
    return tried


def test_a_random_search_follows_its_distribution_and_seed_but_not_the_scores():
    tried = explore("random", abs, 100)
    assert stats.kstest(tried, stats.uniform(-10, 20).cdf).pvalue > 0.01
    assert explore("random", lambda x: -x, 9) == tried[:9]
    assert not set(explore("random", abs, 9, seed=1)) & set(tried)


@pytest.mark.parametrize(("goal", "sign"), [("maximize", -1), ("minimize", 1)])
def test_a_bayesian_search_closes_in(goal, sign):
    tried = explore("bayes", lambda x: sign * abs(x - 6), 30, goal)
    assert statistics.median(abs(x - 6) for x in tried[15:]) < 2.5  # 6 at random


def test_a_bayesian_search_avoids_what_fails():
    tried = explore("bayes", lambda x: None if x > -2 else -abs(x + 7), 30)
    assert sum(x > -2 for x in tried[15:]) <= 4  # 9 at random


def hyperband(**keys):
    return Hyperband.read(Section({"type": "hyperband", **keys}))


def test_bands_are_those_of_wandb():
    assert hyperband(min_iter=3).bands[:4] == [3, 9, 27, 81]
    assert hyperband(max_iter=27, s=2).bands == [3, 9]
    assert hyperband(max_iter=5, s=9, eta=2).bands == [1, 2]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_example_in_wandbs_sweeps_package(sign):
    rule = hyperband(max_iter=5, s=2, eta=2)
    runs = {"a": [10, 9], "b": [10, 10], "c": [10, 8, 8], "d": [10, 7, 7], "e": [10, 6, 6]}
    runs = {name: [sign * x for x in history] for name, history in runs.items()}
    stopped = [
        name
        for name, history in runs.items()
        if rule.stops(history, [rule.at_bands(runs[x]) for x in runs if x != name], sign)
    ]
    assert stopped == ["a", "b"]


def test_only_a_strict_rule_forgets_an_earlier_best():
    others = [{2: 5.0}, {2: 6.0}]
    assert hyperband(min_iter=2).stops([1, 9], others, 1)
    assert not hyperband(min_iter=2, strict=False).stops([1, 9], others, 1)
    assert not hyperband(min_iter=2).stops([9], others, 1)
