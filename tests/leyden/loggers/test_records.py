"""What W&B and TensorBoard hold after a run, read back with their own readers."""

import base64
import hashlib
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
import wandb
import yaml
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests import harness
from tests.harness import FAULTS, run
from tests.leyden.reports import pages, plugins
from tests.leyden.reports.plugins import MARKUP

FIT = [*plugins.fit("Showing"), "--lambdas.schedules.weight=0:1,12:0"]
OFFLINE = "--wandb.mode=offline"
SHOWN = "--wandb.log_exhibits=true"


@pytest.fixture(autouse=True)
def fresh_wandb():
    wandb.teardown()
    yield
    wandb.teardown()


class Offline:
    """The one offline run in `run`."""

    def __init__(self):
        (folder,) = Path("run/wandb").glob("offline-run-*")
        inspect = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", folder]
        self.files, self.records = folder / "files", defaultdict(list)
        for record in map(json.loads, subprocess.check_output(inspect).splitlines()):
            self.records[record["type"]].append(record.get(record["type"]))
        self.steps, self.summary = defaultdict(dict), {}
        for row in self.records["history"]:
            self.steps[row["item"]["trainer/global_step"]] |= row["item"]
        for each in self.records["summary"]:
            self.summary |= each.get("update", {})
        self.models = [each for each in self.records["artifact"] if each["type"] == "model"]

    def require_metrics(self):
        logged = harness.metrics("run")
        assert list(self.steps) == [row["step"] for row in logged]
        for row in logged:
            theirs = self.steps[row.pop("step")]
            assert {name: theirs[name] for name in row} == pytest.approx(row)


def test_wandb_gets_the_config_the_metrics_the_exhibits_and_the_model():
    assert "Warning" not in run(*FIT, OFFLINE, SHOWN, "--wandb.log_model=true").succeeded().err
    offline = Offline()
    config = offline.records["run"][0]["config"]["update"]
    assert config == yaml.safe_load(Path("run/config.yaml").read_text()) | {"_wandb": {}}
    offline.require_metrics()
    assert offline.steps[4]["lambda/weight"] == pytest.approx(0.75)
    every = next(each for each in offline.records["metric"] if each.get("glob_name") == "*")
    assert every["step_metric"] == "trainer/global_step"
    assert (offline.summary["best/val/loss"], offline.summary["best/step"]) == (1, 8)
    assert offline.summary["verdict"] == "ok"

    for step in (4, 8, 12):
        row = offline.steps[step]
        table = json.loads((offline.files / row["exhibits/seen.path"]).read_text())
        assert table == {"columns": ["step", MARKUP], "data": [[step, MARKUP], ["none", 0.25]]}
    for name in ("parses", "b_x_b_amp"):
        page = pages.read(offline.files / row[f"exhibits/{name}.path"])
        assert MARKUP in page.xpath("//svg//text()")
        assert not page.xpath("//b")
    assert row["exhibits/worst_mistakes.captions"] == [MARKUP]
    (picture,) = row["exhibits/worst_mistakes.filenames"]
    assert Image.open(offline.files / picture).getpixel((0, 0)) == (255, 0, 255)

    (model,) = offline.models
    (entry,) = model["manifest"]["contents"]
    digest = hashlib.md5(Path("run/checkpoints/best.ckpt").read_bytes()).digest()
    assert (entry["path"], base64.b64decode(entry["digest"])) == ("best.ckpt", digest)
    assert "best" in model["aliases"]
    assert json.loads(model["metadata"])["scores"]["val/loss"] == 1


def test_a_plugins_exhibits_and_the_model_are_withheld_by_default():
    run(*FIT, OFFLINE).succeeded()
    offline = Offline()
    assert not offline.records["artifact"]
    assert not [name for row in offline.steps.values() for name in row if "exhibits" in name]
    assert "Parses" in pages.titles(pages.read("run/report.html"))


def test_a_failed_run_is_marked_so_and_logs_no_model():
    asked = [*FAULTS, "--wandb.log_model=true", "--wandb.log_exhibits=false"]
    assert run(*FIT, OFFLINE, *asked, env={"FAULT": "crash:6:0"}).status == 1
    offline = Offline()
    assert (offline.records["exit"][0]["exit_code"], offline.models) == (1, [])


def test_asking_for_the_model_with_wandb_off_is_pointed_out():
    assert "--wandb.log_model logs nothing" in run(*FIT, "--wandb.log_model=true").succeeded().err


@pytest.mark.slow
def test_two_ranks_make_one_run_with_one_of_everything():
    result = harness.side_by_side(2, *FIT, OFFLINE, SHOWN, "--wandb.log_model=true").succeeded()
    assert "Warning" not in result.err
    offline = Offline()
    offline.require_metrics()
    assert len(offline.models) == 1
    assert sum("exhibits/seen.path" in row["item"] for row in offline.records["history"]) == 3


def test_tensorboard_is_added_by_config():
    logger = {"class_path": "TensorBoardLogger", "init_args": {"save_dir": "boards"}}
    Path("boards.yaml").write_text(yaml.safe_dump({"trainer": {"logger": [logger]}}))
    run(*FIT, "--config=boards.yaml").succeeded()
    events = EventAccumulator("boards/lightning_logs/version_0").Reload()
    for name in ("train/loss", "val/loss", "lambda/weight"):
        expected = {row["step"]: row[name] for row in harness.metrics("run") if name in row}
        assert {x.step: x.value for x in events.Scalars(name)} == pytest.approx(expected)
