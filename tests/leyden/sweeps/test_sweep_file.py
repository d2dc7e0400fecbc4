"""Reading a sweep file."""

import itertools
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.callbacks import Checkpoints
from leyden.errors import UserError
from leyden.sweeps import distributions, search
from leyden.sweeps.sweep_file import Sweep
from tests.harness import run
from tests.leyden.sweeps.sweeping import SWEEP, contents, write


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"scheduler": {"engine": "ax"}}, "scheduler is not supported"),
        ({"runcap": 3}, "runcap is not supported. Did you mean run_cap?"),
        ({"run_cap": 0}, "run_cap cannot be 0"),
        ({"method": "custom"}, "give grid or random or bayes"),
        ({"metric": None}, "metric is missing"),
        ({"metric": {"name": "val/a", "impute": "best"}}, "metric.impute is not supported"),
        ({"metric": {"name": "val/a", "goal": "max"}}, "metric.goal cannot be 'max'"),
        ({"metric": {"name": "test/mrr"}}, "never choose a model. Use val/mrr"),
        ({"early_terminate": {"type": "envelope"}}, "early_terminate.type"),
        ({"early_terminate": {"type": "hyperband"}}, "either min_iter, or max_iter and s"),
        ({"early_terminate": {"type": "hyperband", "max_iter": 9}}, "early_terminate.s is missing"),
        ({"parameters": {"model.lr": 0.1}}, "parameters.model.lr needs value"),
        ({"parameters": {"model": {"lr": {"value": 1}}}}, "parameters.model.lr is not supported"),
        (
            {"parameters": {"a.b": {"value": 1}, "a": {"parameters": {"b": {"value": 2}}}}},
            "a.b twice",
        ),
        ({"command": None, "program": "cli.py"}, "must have fit after cli.py"),
        ({"command": ["leyden", "fit"]}, "must pass the parameters"),
        ({"command": ["leyden", "fit", "${args_no_hyphens}"]}, "${args_no_hyphens} is not"),
        ({"command": ["${envvar:LEYDEN_UNSET}", "${args}"]}, "LEYDEN_UNSET; set it"),
    ],
)
def test_a_mistake_is_refused_by_name_and_leaves_nothing(keys, words):
    write(**keys)
    run(*SWEEP).refused("s.yaml", words)
    assert not Path("out").exists()


def test_sweep_files_and_recipes_are_told_apart():
    run("fit", "--config=sweeps/kg.yaml").refused(
        "is a sweep file", "sweep --config sweeps/kg.yaml"
    )
    run("sweep", "--config=kg.yaml").refused("is a recipe", "Did you mean sweeps/kg.yaml?")
    run("sweep", "--config=sweep/kg.yml").refused("Did you mean sweeps/kg.yaml?")
    run("sweep").refused("--config")
    run("sweep", "--workers=two").refused("--workers")
    recipes, sweeps = run("--help").out.split("Sweeps")
    assert "sweeps/" not in recipes
    assert "sweeps/kg.yaml" in sweeps


@pytest.mark.parametrize(
    ("words", "program"),
    [
        ("${env} A=${envvar:WANDB_MODE} leyden fit", "/usr/bin/env A=disabled leyden fit"),
        ("conda run -n leyden python cli.py fit", "conda run -n leyden python cli.py fit"),
        ("./mine --project leyden", "./mine"),
    ],
)
def test_the_program_is_found_in_a_command(words, program):
    command = Sweep.of(contents(command=[*words.split(), "${args}"])).command
    assert (command.program, command.is_leyden) == (program.split(), program.endswith("fit"))


@given(st.lists(st.lists(st.integers(), min_size=1, max_size=3), min_size=1, max_size=4))
def test_a_grid_is_the_product_of_its_values(axes):
    sweep = Sweep.of(contents({f"p{n}": {"values": axis} for n, axis in enumerate(axes)}))
    points = [search.propose(sweep, 0, number, []) for number in range(sweep.limit)]
    assert [tuple(sweep.space.flat(x).values()) for x in points] == list(itertools.product(*axes))


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
anything = st.recursive(scalars, lambda x: st.lists(x) | st.dictionaries(scalars, x), max_leaves=4)
specifications = st.fixed_dictionaries(
    {"distribution": st.sampled_from(distributions.NAMES)},
    optional=dict.fromkeys(["min", "max"], st.integers() | st.floats()),
) | st.dictionaries(st.sampled_from(["value", "values", "min", "max", "parameters"]), anything)


@given(st.sampled_from([*contents(), "early_terminate", "run_cap", "name"]), anything)
def test_any_value_of_any_key_is_read_or_refused(key, value):
    try:
        assert Sweep.of(contents() | {key: value}).limit >= 1
    except UserError as error:
        assert key in str(error) or "program" in str(error)


@given(specifications, st.sampled_from(["grid", "random"]))
def test_any_parameter_gives_json_values_or_is_refused(specification, method):
    try:
        sweep = Sweep.of(contents({"x": specification}, method=method))
    except UserError as error:
        assert "parameters" in str(error)
    else:
        (point,) = search.samples(sweep, 1)
        assert "x" in json.dumps(sweep.space.nested(point), allow_nan=False)


@pytest.mark.parametrize(
    ("name", "goal"),
    [
        ("val/bleu_lc/en-fr", "maximize"),
        ("val/chrf++", "maximize"),
        ("val/combined/recovery", "maximize"),
        ("val/hits@10", "maximize"),
        ("val/mrr/error_in", "maximize"),
        ("val/recall/glossy", "maximize"),
        ("val/average_precision/cat", "maximize"),
        ("val/lemmas", "maximize"),
        ("val/raw/sentences", "maximize"),
        ("val/mean_rank", "minimize"),
        ("val/top1_error", "minimize"),
        ("train/loss/recall", "minimize"),
    ],
)
def test_without_a_goal_the_best_trial_wins(name, goal):
    assert Sweep.of(contents(metric={"name": name})).metric.goal == goal
    assert Checkpoints(monitor=name).improves(1, 2) == (goal == "minimize")


def test_without_a_goal_an_unknown_metric_is_minimised_as_by_wandb():
    assert Sweep.of(contents(metric={"name": "val/distance"})).metric.goal == "minimize"
