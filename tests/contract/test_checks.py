"""The contract itself: it must fail a task that breaks it, and take outputs of any form."""

import pytest

from leyden.testing import SingleProcessContract, Task
from leyden.testing.bench import Bench
from tests import plugins

CHECKS = SingleProcessContract()


@pytest.fixture
def bench_of(tmp_path_factory):
    def make(model):
        arguments = [f"--model=tests.plugins.{model}", *plugins.REGRESSION[1:]]
        task = Task(
            tiny=arguments,
            small=arguments,
            metric="val/loss",
            floor=0,
            inputs=["1 2 3 4", "4 3 2 1"],
            allow_import=["tests"],
        )
        return Bench(task, tmp_path_factory)

    return make


def test_state_that_no_checkpoint_holds_is_caught(bench_of):
    with pytest.raises(AssertionError, match="not equal"):
        CHECKS.test_resume_is_exact(bench_of("Forgetful"), [5])


def test_outputs_may_span_lines(bench_of, tmp_path):
    bench = bench_of("Wordy")
    CHECKS.test_a_lone_checkpoint_predicts(bench, tmp_path)
    bench.inputs = bench.inputs[::-1]  # Python and the command now disagree
    with pytest.raises(AssertionError):
        bench.assert_predicts("alone.ckpt")
