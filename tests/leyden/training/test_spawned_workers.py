"""Loader workers that start as new interpreters, as on macOS and Windows."""

import sys
from pathlib import Path

import pytest

from tests import harness
from tests.models.parser.parsers import TINY_PARSER

TASKS = {
    "nmt": harness.TINY_UNSUPERVISED,
    "kg": harness.TINY_KG,
    "image": harness.TINY_IMAGE,
    "parser": TINY_PARSER,
}
SPAWNING = """
import multiprocessing, runpy, sys
multiprocessing.set_start_method("spawn")
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", [pytest.param(x, marks=[pytest.mark.exhaustive] * (x != "nmt")) for x in TASKS]
)
def test_spawned_workers_give_the_batches_of_none(task):
    program = [sys.executable, "-c", SPAWNING, harness.CHECKOUT / "cli.py"]
    fit = ["fit", *TASKS[task]]
    result = harness.spawn(*fit, "--data.num_workers=1", "--run_dir=a", program=program, fresh=True)
    assert result.succeeded().err.count("Run folder") == 1
    harness.run(*fit, "--run_dir=b").succeeded()
    harness.assert_same_run(Path("a"), Path("b"))
