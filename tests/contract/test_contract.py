"""What every task promises. A task joins with a line in TASKS."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch

import leyden
from tests import harness
from tests.harness import FAULTS, assert_same_run, run


@dataclass(frozen=True)
class Task:
    tiny: list[str]  # 12 steps, validating every 4 and saving every 3, with dropout
    small: list[str]  # enough to learn
    metric: str
    floor: float
    inputs: str  # two lines, so that three ranks have one too many
    most_ranks: int = 3
    on: Callable = harness.side_by_side

    def require_ranks(self, ranks):
        if ranks > self.most_ranks:
            pytest.skip("another configuration of this task covers so many ranks")


LINES = "A dog sings.\nHe waits.\n"
QUERIES = "person-3\tlives_in\t?\n?\tworks_for\tcompany-7\n"
TASKS = {
    "nmt": Task(harness.TINY_NMT, harness.SMALL_NMT, "val/bleu", 40, LINES, on=harness.on),
    "unsupervised nmt": Task(
        harness.TINY_UNSUPERVISED, harness.SMALL_UNSUPERVISED, "val/bleu", 10, LINES, most_ranks=2
    ),
    "kg": Task(harness.TINY_KG, harness.SMALL_KG, "val/mrr", 0.3, QUERIES, most_ranks=2),
    "image": Task(harness.TINY_IMAGE, harness.SMALL_IMAGE, "val/top1", 0.8, ""),
}
WATCHED = [*FAULTS, "--trainer.callbacks+=tests.plugins.Witness"]
SHARDED = "--trainer.strategy=sharded"
slow = pytest.mark.slow


@pytest.fixture(scope="module", params=TASKS)
def task(request, tmp_path_factory):
    if request.param != "image":
        return TASKS[request.param]
    paths = sorted(harness.write_pictures(tmp_path_factory.mktemp("pictures"), 1).glob("*/*"))
    return replace(TASKS["image"], inputs="".join(f"{path}\n" for path in paths))


@pytest.fixture(scope="module")
def finished(task, tmp_path_factory):
    """Return the folder of an unbroken run, trained once for each set of arguments."""
    folders = {}

    def train(ranks, *arguments):
        if (ranks, arguments) not in folders:
            folder = tmp_path_factory.mktemp("reference")
            task.on(
                ranks, "fit", *arguments, "--run_dir", folder, env={"WITNESS": str(folder)}
            ).succeeded()
            folders[ranks, arguments] = folder
        return folders[ranks, arguments]

    return train


def test_it_learns(task, finished):
    assert harness.summary(finished(1, *task.small))["best"]["scores"][task.metric] > task.floor


def test_a_lone_checkpoint_predicts(task, finished, tmp_path):
    shutil.copy(finished(1, *task.small) / "checkpoints" / "best.ckpt", "alone.ckpt")
    nowhere = {"LEYDEN_CACHE": str(tmp_path / "none"), "LEYDEN_DATA": str(tmp_path / "none")}
    out = run("predict", "--ckpt_path=alone.ckpt", stdin=task.inputs, env=nowhere).succeeded().out
    expected = leyden.load("alone.ckpt").predict(task.inputs.splitlines())
    parse = str if isinstance(expected[0], str) else json.loads
    assert [parse(line) for line in out.splitlines()] == expected
    assert [path.name for path in tmp_path.iterdir()] == ["alone.ckpt"]


def test_validate_repeats_the_best_score(task, finished):
    folder = finished(1, *task.small)
    run("validate", "--ckpt_path", folder / "checkpoints/best.ckpt", "--output=s.json").succeeded()
    assert json.loads(Path("s.json").read_text()) == harness.summary(folder)["best"]["scores"]


@pytest.mark.parametrize(
    "crashes", [[2], [4], [5], [9], [12], [4, 5, 8, 9, 12]], ids=lambda steps: f"at {steps}"
)
def test_resume_is_exact(task, finished, crashes):
    command = ["fit", *task.tiny, *WATCHED, "--run_dir=run"]
    for step in crashes:
        assert run(*command, env={"FAULT": f"crash:{step}:0"}).status == 1
    run(*command).succeeded()
    assert_same_run("run", finished(1, *task.tiny, *WATCHED))


@pytest.mark.parametrize(
    "setting", ["--trainer.accumulate_grad_batches=5", "--data.num_workers=1"], ids=str
)
def test_resume_is_exact_with(task, finished, setting):
    command = ["fit", *task.tiny, *FAULTS, setting, "--run_dir=run"]
    assert run(*command, env={"FAULT": "crash:9:0"}).status == 1
    assert "Resuming from step" in run(*command).succeeded().err
    assert_same_run("run", finished(1, *task.tiny, *FAULTS, setting))


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true", "64-true"])
def test_a_step_runs_in_other_precisions(task, finished, precision):
    short = [*task.tiny, "--trainer.max_steps=2", "--trainer.limit_val_batches=1"]
    run("fit", *short, f"--trainer.precision={precision}", "--run_dir=run").succeeded()
    ours, full = (harness.metrics(f)[0]["train/loss"] for f in ("run", finished(1, *short)))
    if precision == "64-true":  # its loss may well round to the same number
        assert torch.float64 in {w.dtype for w in harness.load("run")["state_dict"].values()}
    else:
        assert ours != full
    assert ours == pytest.approx(full, rel=0.05)
    run("predict", "--ckpt_path=run/checkpoints/best.ckpt", stdin=task.inputs).succeeded()


@slow
@pytest.mark.parametrize(
    ("ranks", "victim", "extra"),
    [(2, 0, []), (2, 1, ["--trainer.accumulate_grad_batches=2"]), (3, 2, []), (2, 1, [SHARDED])],
    ids=["2 ranks", "accumulating", "3 ranks", "sharded"],
)
def test_resume_is_exact_on_several_ranks(task, finished, ranks, victim, extra):
    task.require_ranks(ranks)
    command = ["fit", *task.tiny, *WATCHED, *extra, "--run_dir=run"]
    killed = task.on(ranks, *command, env={"FAULT": f"SIGKILL:8:{victim}"})
    assert killed.status != 0
    assert "Resuming from step" in task.on(ranks, *command).succeeded().err
    assert_same_run("run", finished(ranks, *task.tiny, *WATCHED, *extra))


@slow
def test_ranks_get_their_own_data_and_noise_and_stay_equal(task, finished):
    folder = finished(2, *task.tiny, *WATCHED)
    first, second = (torch.load(folder / f"rank{rank}.pt") for rank in range(2))
    assert len(set(first["batches"] + second["batches"])) == 24
    assert len(set(first["noise"] + second["noise"])) == 24
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)


@slow
@pytest.mark.parametrize(("ranks", "extra"), [(2, []), (3, []), (2, [SHARDED])], ids=str)
def test_scores_and_predictions_agree_on_any_number_of_ranks(task, finished, ranks, extra):
    task.require_ranks(ranks)
    checkpoint = ["--ckpt_path", finished(1, *task.small) / "checkpoints" / "best.ckpt"]
    run("test", *checkpoint, "--output=one.json").succeeded()
    task.on(ranks, "test", *checkpoint, *extra, "--output=many.json").succeeded()
    assert Path("many.json").read_text() == Path("one.json").read_text()
    lines = task.inputs * (2 * ranks + 1)  # the last chunk has fewer inputs than 3 ranks
    predict = ["predict", *checkpoint, "--chunk_size=2"]
    alone = run(*predict, stdin=lines).succeeded().out
    assert task.on(ranks, *predict, *extra, stdin=lines).succeeded().out == alone


@slow
def test_a_sharded_run_matches_ddp(task, finished):
    ddp, sharded = (finished(2, *task.tiny, *WATCHED, *extra) for extra in ([], [SHARDED]))
    assert torch.load(sharded / "rank0.pt")["share"] == pytest.approx(0.5, abs=0.02)
    weights = (harness.load(folder)["state_dict"] for folder in (sharded, ddp))
    torch.testing.assert_close(*weights, rtol=1e-4, atol=1e-5)


@slow
def test_a_sharded_checkpoint_resumes_and_predicts_in_one_process(task, finished):
    shutil.copytree(finished(2, *task.tiny, *WATCHED, SHARDED), "sharded")
    shutil.copytree(finished(2, *task.tiny, *WATCHED), "ddp")
    for folder in ("sharded", "ddp"):
        longer = run("fit", *task.tiny, *WATCHED, "--trainer.max_steps=16", "--run_dir", folder)
        assert "had 2 processes and now has 1" in longer.succeeded().err
    weights = (harness.load(folder)["state_dict"] for folder in ("sharded", "ddp"))
    torch.testing.assert_close(*weights, rtol=1e-4, atol=1e-5)
    out = run("predict", "--ckpt_path=sharded/checkpoints/best.ckpt", stdin=task.inputs).out
    assert len(out.splitlines()) == 2
