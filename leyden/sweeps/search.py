"""Choosing the next trial's parameters."""

import random
from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from leyden.sweeps.space import Point, Space
from leyden.sweeps.sweep_file import Sweep
from leyden.sweeps.trial import Trial

_RANDOM_TRIALS = 5


def domains(space: Space) -> dict[str, BaseDistribution]:
    """Return what Optuna draws for each parameter."""
    choices = space.choices()
    return {
        name: CategoricalDistribution(range(len(choices[name])))
        if name in choices
        else FloatDistribution(0, 1)
        for name in (parameter.name for parameter in space.parameters)
    }


def propose(sweep: Sweep, seed: int, number: int, trials: Sequence[Trial]) -> Point:
    """Return a trial's point. No sampler's state is kept, so a kill cannot change or repeat it."""
    if sweep.method == "grid":
        return sweep.space.grid_point(number)
    own_seed = random.Random(f"{seed}:{number}").getrandbits(32)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=own_seed)
    )
    space = domains(sweep.space)
    losses = {
        trial.number: sweep.metric.sign * trial.outcome.score
        for trial in trials
        if trial.outcome.score is not None
    }
    # With nothing to learn from, the sampler draws at random. Trials with no score count as the
    # worst, which steers it away from what fails and from what other workers are trying.
    for trial in trials if sweep.method == "bayes" and losses else ():
        if trial.point is not None:
            loss = losses.get(trial.number, float("inf"))
            known = dict(trial.point)
            study.add_trial(optuna.create_trial(params=known, distributions=space, value=loss))
    return study.ask(space).params


def samples(sweep: Sweep, count: int) -> list[Point]:
    """Return up to `count` points from all over the space."""
    if sweep.method != "grid":
        return [propose(sweep, 0, number, []) for number in range(count)]
    size, chance = sweep.space.grid_size(), random.Random(0)
    numbers = range(size) if size <= count else [chance.randrange(size) for _ in range(count)]
    return [sweep.space.grid_point(number) for number in numbers]
