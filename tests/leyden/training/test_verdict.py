import math

import numpy as np
import pytest
from scipy import stats

import leyden
from leyden.protocols import Comparison
from leyden.training.verdict import standard_error, verdict
from tests import harness, plugins
from tests.harness import run


@pytest.mark.parametrize(
    ("score", "error", "words"),
    [
        (0.2, 0, "is 0.2, against 0.3"),
        (0.3, 0, "no better"),
        (math.nan, 0, "no better"),
        (0.4, 0.05, "chance"),
    ],
)
def test_a_model_that_does_not_clearly_win_has_failed(score, error, words):
    won = Comparison("top1", "the commonest class", 0.9, 0.3, 0.05)
    found = verdict([won, Comparison("top1", "guessing", score, 0.3, error)])
    assert found["verdict"] == "failed"
    assert words in found["reason"]
    assert verdict([won]) == {"verdict": "ok"}


def test_the_standard_error_is_scipys():
    values = np.random.default_rng(0).normal(size=9)
    assert standard_error(values.sum(), values @ values, 9) == pytest.approx(stats.sem(values))


@pytest.mark.parametrize(("lr", "expected"), [(0.1, "ok"), (0, "failed")])
def test_a_plugin_that_logs_a_baseline_gets_a_verdict(lr, expected):
    fit = ["fit", "--model=tests.plugins.Judged", *plugins.REGRESSION[1:], f"--model.lr={lr}"]
    out = run(*fit, "--seed_everything=1", "--run_dir=run").succeeded().out
    summary = harness.summary("run")
    assert (summary["verdict"], "reason" in summary) == (expected, expected == "failed")
    assert f"Verdict: {expected}." in out.strip("!\n").splitlines()[-1]
    again = leyden.fit([], run_dir="run", allow_import=["tests"])
    assert (again.verdict, again.reason) == (expected, summary.get("reason"))
    assert f"{summary['best']['scores']['val/baseline/loss']:.2f}"[:3] in out
