"""A plain `self.log` in a validation step, on any number of ranks."""

import json
from pathlib import Path

import pytest

from tests import harness, plugins, several_ranks
from tests.harness import run

DATA = ("UnevenPoints", "UnevenPlainPoints")


def fit(data, folder):
    task = ["--model=tests.plugins.Logging", f"--data=tests.plugins.{data}"]
    return ["fit", *task, "--trainer.max_steps=2", "--trainer.val_check_interval=1", folder]


def validate(data, output):
    return ["validate", f"--ckpt_path={data}/checkpoints/last.ckpt", "--allow_import=tests", output]


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [2, 3])
def test_every_count_of_ranks_logs_the_whole_sets_number(ranks):
    commands = []
    for data in DATA:
        run(*fit(data, f"--run_dir={data}")).succeeded()
        run(*validate(data, f"--output={data}-one.json")).succeeded()
        commands += [validate(data, f"--output={data}-many.json")]
        commands += [fit(data, f"--run_dir={data}-many")]
    for result in several_ranks.run_all(ranks, commands):
        assert "sync_dist" not in result.succeeded().err

    y = plugins.points(13, 1)[1][:, 0]
    first = {"mean": y.mean(), "synced": y.mean(), "sum": y.sum(), "lone": y[12], "rows": 13}
    second = {"mean": y[:3].mean(), "synced": y[:3].mean(), "sum": y[:3].sum()}
    expected = {
        f"val/{name}/dataloader_idx_{number}": float(value)
        for number, scores in enumerate((first, second))
        for name, value in scores.items()
    }
    for data in DATA:
        one, many = (json.loads(Path(f"{data}-{x}.json").read_text()) for x in ("one", "many"))
        assert one == many == pytest.approx(expected, rel=1e-5)
        assert harness.summary(f"{data}-many")["best"]["scores"] == one
