"""Writing sweep files, and reading what a sweep left."""

import json
import sys
from pathlib import Path

import yaml

FAKE_FIT = [sys.executable, "-S", str(Path(__file__).with_name("fake_fit.py"))]
SWEEP = ["sweep", "--config=s.yaml", "--run_dir=out"]


def contents(parameters=None, **keys):
    return {
        "method": "grid",
        "metric": {"name": "val/score", "goal": "maximize"},
        "command": [*FAKE_FIT, "--config", "${args_json}"],
        "parameters": parameters or {"x": {"values": [1, 2]}},
        **keys,
    }


def write(parameters=None, **keys):
    Path("s.yaml").write_text(yaml.safe_dump(contents(parameters, **keys)))


def over(*values, **keys):
    write({"x": {"values": list(values)}}, **keys)


def ranking(folder="out"):
    return json.loads(Path(folder, "ranking.json").read_text())["trials"]


def ranked_trials(folder="out"):
    return [(row["number"], row["status"], row["score"]) for row in ranking(folder)]


def started():
    """What the stand-in was started with, each time."""
    log = Path("started.jsonl")
    text = log.read_text() if log.exists() else ""
    return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]


def numbers():
    return [start["number"] for start in started()]
