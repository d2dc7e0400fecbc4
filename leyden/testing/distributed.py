"""What a task promises on several ranks."""

import shutil
from pathlib import Path

import pytest
import torch

from leyden.testing import runs
from leyden.testing.bench import Bench, Checks
from leyden.testing.commands import run
from leyden.testing.probes import WATCHED

_SHARDED = "--trainer.strategy=sharded"
_ACCUMULATING = "--trainer.accumulate_grad_batches=2"


class DistributedContract(Checks):
    """Exact resume after a kill, agreement between ranks, and sharding, in real processes."""

    @pytest.mark.parametrize(
        ("ranks", "victim", "extra"),
        [(2, 0, []), (2, 1, [_ACCUMULATING]), (3, 2, []), (2, 1, [_SHARDED])],
        ids=["2 ranks", "accumulating", "3 ranks", "sharded"],
    )
    def test_resume_is_exact_on_several_ranks(
        self, bench: Bench, ranks: int, victim: int, extra: list[str]
    ) -> None:
        _require(bench, ranks, *extra)
        command = ["fit", *bench.tiny, *WATCHED, *extra, "--run_dir=run"]
        killed = bench.on(ranks, *command, env={"FAULT": f"SIGKILL:8:{victim}"})
        assert killed.status != 0
        assert "Resuming from step" in bench.on(ranks, *command).succeeded().err
        runs.assert_same_run("run", bench.finished(ranks, *bench.tiny, *WATCHED, *extra))

    def test_ranks_get_their_own_data_and_noise_and_stay_equal(self, bench: Bench) -> None:
        _require(bench, 2)
        folder = bench.finished(2, *bench.tiny, *WATCHED)
        first, second = (torch.load(folder / f"rank{rank}.pt") for rank in range(2))
        assert len(set(first["batches"] + second["batches"])) == 24
        assert len(set(first["noise"] + second["noise"])) == 24
        torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)

    @pytest.mark.parametrize(
        ("ranks", "extra"),
        [(2, []), (3, []), (2, [_SHARDED])],
        ids=["2 ranks", "3 ranks", "sharded"],
    )
    def test_scores_and_predictions_agree_on_any_number_of_ranks(
        self, bench: Bench, ranks: int, extra: list[str]
    ) -> None:
        _require(bench, ranks, *extra)
        best = bench.opening(bench.learnt() / "checkpoints/best.ckpt")
        run("test", *best, "--output=one.json").succeeded()
        bench.on(ranks, "test", *best, *extra, "--output=many.json").succeeded()
        assert Path("many.json").read_text() == Path("one.json").read_text()
        inputs = bench.stdin * (2 * ranks + 1)  # the last chunk has fewer inputs than 3 ranks
        predict = ["predict", *best, "--chunk_size=2"]
        alone = run(*predict, stdin=inputs).succeeded().out
        assert bench.on(ranks, *predict, *extra, stdin=inputs).succeeded().out == alone

    def test_a_sharded_run_matches_ddp(self, bench: Bench) -> None:
        _require(bench, 2, _SHARDED)
        ddp = bench.finished(2, *bench.tiny, *WATCHED)
        sharded = bench.finished(2, *bench.tiny, *WATCHED, _SHARDED)
        assert torch.load(sharded / "rank0.pt")["share"] == pytest.approx(0.5, abs=0.02)
        _assert_close_weights(sharded, ddp)

    def test_a_sharded_checkpoint_resumes_and_predicts_in_one_process(self, bench: Bench) -> None:
        _require(bench, 2, _SHARDED)
        shutil.copytree(bench.finished(2, *bench.tiny, *WATCHED, _SHARDED), "sharded")
        shutil.copytree(bench.finished(2, *bench.tiny, *WATCHED), "ddp")
        longer = ["fit", *bench.tiny, *WATCHED, "--trainer.max_steps=16"]
        for folder in ("sharded", "ddp"):
            result = run(*longer, "--run_dir", folder).succeeded()
            assert "had 2 processes and now has 1" in result.err
        _assert_close_weights("sharded", "ddp")
        bench.assert_predicts("sharded/checkpoints/best.ckpt")


def _require(bench: Bench, ranks: int, *extra: str) -> None:
    if ranks > bench.task.most_ranks:
        pytest.skip("the task's most_ranks is lower")
    if _SHARDED in extra and not bench.task.shards:
        pytest.skip("the task does not shard")


def _assert_close_weights(folder: str | Path, reference: str | Path) -> None:
    ours, theirs = runs.load(folder)["state_dict"], runs.load(reference)["state_dict"]
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5)
