"""Reading run folders, and comparing them."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import torch

_TIMED = re.compile("per_second|_seconds|time_share")


def load(folder: str | Path, name: str = "last") -> dict[str, Any]:
    return torch.load(Path(folder, "checkpoints", f"{name}.ckpt"), weights_only=True)


def summary(folder: str | Path) -> dict[str, Any]:
    return json.loads(Path(folder, "summary.json").read_text())


def metrics(folder: str | Path) -> list[dict[str, float]]:
    with Path(folder, "metrics.csv").open(newline="") as file:
        return [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)]


def assert_same_run(folder: str | Path, reference: str | Path) -> None:
    """Assert equal bits in weights and optimizers, and equal metrics but for speeds."""
    for name in ("last", "best"):
        ours, theirs = load(folder, name), load(reference, name)
        assert ours["global_step"] == theirs["global_step"]
        torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)
        torch.testing.assert_close(_states(ours), _states(theirs), rtol=0, atol=0)
    assert _untimed_metrics(folder) == _untimed_metrics(reference)
    assert summary(folder)["best"] == summary(reference)["best"]


def _states(checkpoint: dict[str, Any]) -> list[Any]:
    return [optimizer["state"] for optimizer in checkpoint["optimizer_states"]]


def _untimed_metrics(folder: str | Path) -> list[dict[str, float]]:
    return [{k: v for k, v in row.items() if not _TIMED.search(k)} for row in metrics(folder)]
