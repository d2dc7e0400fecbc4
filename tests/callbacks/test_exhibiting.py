from pathlib import Path

import pytest

from leyden.io.run_folder import RunFolder
from tests import harness
from tests.harness import FAULTS, assert_same_run, run
from tests.leyden.reports import pages, plugins


def step_shown():
    return pages.rows(pages.section(pages.read("run/report.html"), "Seen"))[1][0]


def test_the_best_validation_is_kept_however_the_run_is_resumed():
    command = [*plugins.fit("Showing"), *FAULTS]
    for crash, best in ((6, "4"), (11, "8")):
        assert run(*command, env={"FAULT": f"crash:{crash}:0"}).status == 1
        assert step_shown() == best
    run(*command).succeeded()
    assert step_shown() == "8"
    assert RunFolder(Path("run")).read_exhibits() == (8, plugins.every_kind(8))


def test_with_no_monitor_the_last_validation_is_kept():
    run(*plugins.fit("Showing"), "--checkpoint.monitor=null").succeeded()
    assert step_shown() == "12"


def test_sample_outputs_stand_in_for_exhibits():
    run(*plugins.fit("Sampling")).succeeded()
    shown = pages.rows(pages.section(pages.read("run/report.html"), "Samples"))
    assert shown == [["input", "step"], [plugins.MARKUP, ""], ["b", "8"]]


@pytest.mark.parametrize("name", ["Showing", "Broken"])
def test_exhibits_neither_change_nor_end_the_training(name):
    # A plain loader shuffles each epoch with the global generator, just after validation.
    plain = ["--data=tests.plugins.PlainPoints", "--trainer.val_check_interval=1.0"]
    result = run(*plugins.fit(name), *plain).succeeded()
    run(*plugins.fit("Regression"), *plain, "--run_dir=reference").succeeded()
    assert_same_run("run", "reference")
    assert ("on purpose" in result.err) == (name == "Broken")
    assert harness.summary("run")["status"] == "finished"
