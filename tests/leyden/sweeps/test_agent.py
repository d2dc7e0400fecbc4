"""`fit` takes the command that W&B's own agent forms, and a local sweep forms the same one."""

import os
from pathlib import Path
from unittest import mock

import pytest
import yaml
from wandb import wandb_agent
from wandb.sdk.launch.sweeps.utils import load_sweep_config

from leyden.cli import usage
from leyden.cli.config_files import flatten
from leyden.config import yaml_reader
from leyden.sweeps import search
from leyden.sweeps.sweep_file import Sweep
from tests.harness import run
from tests.leyden.sweeps.sweeping import contents


def of_the_agent(config, values):
    """Hand the agent a run as the server does, and catch the process that it would start."""
    with (
        mock.patch.dict(os.environ, WANDB_SWEEP_ID="sweep"),
        mock.patch.object(wandb_agent, "AgentProcess") as process,
    ):
        agent = wandb_agent.Agent(api=None, queue=None)
        agent._sweep_command = list(config["command"])
        arguments = {key: {"value": value} for key, value in values.items()}
        agent._command_run({"run_id": "run", "program": config["program"], "args": arguments})
    command = process.call_args.kwargs["command"]
    assert command[:5] == ["/usr/bin/env", "python", "-m", "leyden", "fit"]
    return command[5:]


def settings(arguments):
    return dict(flatten(yaml.safe_load(run("fit", *arguments, "--print_config").succeeded().out)))


@pytest.mark.parametrize("name", usage.sweeps())
def test_a_packaged_sweep_runs_under_the_agent(name):
    path = usage.RECIPES / name
    config, sweep = load_sweep_config(str(path)), Sweep.read(path)
    assert config == yaml_reader.read_mapping(path)
    (point,) = search.samples(sweep, 1)
    values = sweep.space.nested(point)
    arguments = of_the_agent(config, values)
    assert arguments == sweep.command.filled(values, [], Path())
    given = settings(arguments)
    assert {key: given[key] for key in values} == values
    assert given["checkpoint.monitor"] == sweep.metric.name


DOTTED = {
    "model.lr": 1e-05,
    "model.head_lr": None,
    "model.widths": [8, 16],
    "model.flip_average": True,
    "data.augment.crop_area": None,
    "data.augment.shift": 3,
    "checkpoint.monitor": None,
    "trainer.max_epochs": 7,
}
NESTED = {
    "model": {"lr": 1e-05, "head_lr": None, "widths": [8, 16]},
    "model.flip_average": True,
    "data": {"augment": {"crop_area": None}},
    "data.augment.shift": 3,
    "checkpoint": {"monitor": None},
    "trainer": {"max_epochs": 7},
    "trainer.log_every_n_steps": 18,
}


@pytest.mark.parametrize("values", [DOTTED, NESTED], ids=["dotted", "nested"])
@pytest.mark.parametrize(
    "macro",
    [
        ["--config", "${args_json}"],
        ["${args}"],
        pytest.param(["--config", "${args_json_file}"], marks=pytest.mark.slow),
        pytest.param(["${args_no_equals}"], marks=pytest.mark.slow),
    ],
    ids=lambda macro: macro[-1],
)
def test_nested_keys_lists_and_nulls_arrive(macro, values):
    Path("crop.yaml").write_text("data: {init_args: {augment: {crop_area: 0.5}}}\n")
    command = ["${env}", "${interpreter}", "-m", "${program}", "fit", "-c", "image", "-c", "crop"]
    config = contents(program="leyden", command=[*command, *macro])
    arguments = of_the_agent(config, values)
    given = settings(arguments)
    assert {key: given[key] for key in DOTTED} == DOTTED
    assert (given["data.augment.flip"], given["model.filter_lr"]) == (0.5, 0.12)  # the recipe's
    ours = Sweep.of(config).command.filled(values, [], Path())
    if "${args_json_file}" in macro:
        ours[-1], arguments[-1] = Path(ours[-1]).read_text(), Path(arguments[-1]).read_text()
    assert ours == arguments


def test_a_setting_given_both_ways_is_refused():
    run("fit", "-c", "kg", "-c", '{"model": {"lr": 1}, "model.lr": 2}').refused("model.lr twice")
