"""What a task promises in one process."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from leyden.testing import runs
from leyden.testing.bench import Bench, Checks
from leyden.testing.commands import run
from leyden.testing.probes import FAULTS, WATCHED
from leyden.testing.task import PRECISIONS


class SingleProcessContract(Checks):
    """Learning, lone checkpoints, exact resume and other precisions."""

    def test_it_learns(self, bench: Bench) -> None:
        assert runs.summary(bench.learnt())["best"]["scores"][bench.task.metric] > bench.task.floor

    def test_a_lone_checkpoint_predicts(self, bench: Bench, tmp_path: Path) -> None:
        shutil.copy(bench.learnt() / "checkpoints/best.ckpt", "alone.ckpt")
        nowhere = dict.fromkeys(("LEYDEN_CACHE", "LEYDEN_DATA"), tmp_path / "none")
        bench.assert_predicts("alone.ckpt", env=nowhere)
        assert [path.name for path in tmp_path.iterdir()] == ["alone.ckpt"]

    def test_validate_repeats_the_best_score(self, bench: Bench) -> None:
        folder = bench.learnt()
        best = bench.opening(folder / "checkpoints/best.ckpt")
        run("validate", *best, "--output=scores.json").succeeded()
        assert json.loads(Path("scores.json").read_text()) == runs.summary(folder)["best"]["scores"]

    @pytest.mark.parametrize(
        "crashes", [[2], [4], [5], [9], [12], [4, 5, 8, 9, 12]], ids=lambda steps: f"at {steps}"
    )
    def test_resume_is_exact(self, bench: Bench, crashes: list[int]) -> None:
        command = ["fit", *bench.tiny, *WATCHED, "--run_dir=run"]
        for step in crashes:
            assert run(*command, env={"FAULT": f"crash:{step}:0"}).status == 1
        run(*command).succeeded()
        runs.assert_same_run("run", bench.finished(1, *bench.tiny, *WATCHED))

    @pytest.mark.parametrize(
        "setting", ["--trainer.accumulate_grad_batches=5", "--data.num_workers=1"], ids=str
    )
    def test_resume_is_exact_with(self, bench: Bench, setting: str) -> None:
        command = ["fit", *bench.tiny, *FAULTS, setting, "--run_dir=run"]
        assert run(*command, env={"FAULT": "crash:9:0"}).status == 1
        assert "Resuming from step" in run(*command).succeeded().err
        runs.assert_same_run("run", bench.finished(1, *bench.tiny, *FAULTS, setting))

    @pytest.mark.parametrize("precision", PRECISIONS)
    def test_a_step_runs_in_other_precisions(self, bench: Bench, precision: str) -> None:
        if precision not in bench.task.precisions:
            pytest.skip("not among the task's precisions")
        short = [*bench.tiny, "--trainer.max_steps=2", "--trainer.limit_val_batches=1"]
        run("fit", *short, f"--trainer.precision={precision}", "--run_dir=run").succeeded()
        ours = runs.metrics("run")[0]["train/loss"]
        full = runs.metrics(bench.finished(1, *short))[0]["train/loss"]
        if precision == "64-true":  # its loss may well round to the same number
            assert torch.float64 in {w.dtype for w in runs.load("run")["state_dict"].values()}
        else:
            assert ours != full
        assert ours == pytest.approx(full, rel=0.05)
        run("predict", *bench.opening("run/checkpoints/best.ckpt"), stdin=bench.stdin).succeeded()
