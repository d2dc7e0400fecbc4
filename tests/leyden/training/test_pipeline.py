"""The image task on several ranks, against one process on the same pictures."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from leyden.errors import UserError
from leyden.training.pipeline import PipelineStrategy
from leyden.training.trainer import Trainer
from tests import harness, plugins
from tests.harness import FAULTS, TINY_IMAGE, flags, load, run
from tests.several_ranks import run_all

slow = pytest.mark.slow
PIPELINE, SHARDED = "--trainer.strategy=pipeline", "--trainer.strategy=sharded"
SYNC = "--trainer.sync_batchnorm=true"


def pipeline(**settings):
    named = flags({f"trainer.strategy.{name}": x for name, x in settings.items()})
    return ["--trainer.strategy=leyden.training.pipeline.PipelineStrategy", *named]


# 65 pictures to train on, and validation batches of 6, 6 and 3, which nothing divides evenly.
PLAIN = flags(
    {
        "config": "image.yaml",
        "model.optimizer": "sgd,momentum=0.9",
        "model.filter_lr": 0.02,
        "model.warmup": 0,
        "model.lr_decay": "none",
        "model.flip_average": True,
        "averaging.decay": 0.9,
        "data.root": "pictures",
        "data.val_fraction": 0.19,
        "data.eval_batch_size": 6,
        "data.batch_size": 8,
        "data.augment": "{shift: 0, flip: 0}",
        "trainer.max_epochs": -1,
        "trainer.max_steps": 4,
        "trainer.val_check_interval": 4,
        "trainer.log_every_n_steps": 2,
        "trainer.gradient_clip_val": 0.5,
        "trainer.callbacks+": "tests.several_ranks.Gradients",
    }
)
CONVNEXT = [*PLAIN, "--model.network=test_convnext"]  # it has no batch statistics
WHITENED = [*PLAIN, "--model.widths=[8,8]", "--data.size=16"]
DOUBLED = "--data.batch_size=16"
MIXED = [*CONVNEXT, "--data.augment.mixup=1", "--trainer.accumulate_grad_batches=2"]
LONGER = [*MIXED, "--trainer.max_steps=8"]
FROZEN = [
    *CONVNEXT,
    "--model.weights_file=one/checkpoints/last.ckpt",
    "--model.freeze=body",
    "--model.optimizer=adam_inverse_sqrt,warmup_updates=10",
    "--model.filter_lr=null",
    "--model.head_lr=null",
]
PLUGINS = "--model=tests.models.image.classifiers"
OWN_NETWORK = [*PLAIN, f"{PLUGINS}.Penalised"]
NOISY = [*TINY_IMAGE, *FAULTS, "--trainer.callbacks+=tests.several_ranks.Dropout", PIPELINE]
BEST = "--ckpt_path=one/checkpoints/best.ckpt"


def fit(folder, *arguments):
    return ["fit", *arguments, f"--run_dir={folder}"]


@pytest.fixture(scope="module")
def prepared(isolated, tmp_path_factory):
    """A folder with pictures, and with the one-process runs that the others must match."""
    folder = tmp_path_factory.mktemp("ranks")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        harness.write_pictures("pictures", 20, "abcd")
        run(*fit("one", *MIXED)).succeeded()
        run(*fit("one doubled", *CONVNEXT, DOUBLED)).succeeded()
        run(*fit("one own", *OWN_NETWORK, DOUBLED)).succeeded()
        run(*fit("one joined", *WHITENED, DOUBLED)).succeeded()
    return folder


@pytest.fixture(scope="module")
def two_ranks(prepared):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(prepared)
        killed = run_all(2, [fit("killed", *NOISY)], env={"FAULT": "SIGKILL:8:1"})
        assert [each.status for each in killed] == [1, -9], killed[0].err
        shutil.copytree("one", "taken over")
        commands = [
            fit("killed", *NOISY),
            fit("unbroken", *NOISY),
            fit("pipeline", *MIXED, PIPELINE),
            fit("taken over", *LONGER, *pipeline(schedule="gpipe", micro_batches=2)),
            fit("frozen", *FROZEN, PIPELINE),
            fit("bf16", *MIXED, PIPELINE, "--trainer.precision=bf16-mixed"),
            fit("sharded", *CONVNEXT, SHARDED),
            fit("own step", *MIXED, f"{PLUGINS}.OwnStep", PIPELINE),
            fit("own pipeline", *OWN_NETWORK, DOUBLED, PIPELINE),
            fit("own sharded", *OWN_NETWORK, SHARDED),
            fit("synced", *WHITENED, SYNC),
            fit("synced and sharded", *WHITENED, SYNC, SHARDED),
            ["validate", BEST, PIPELINE, "--output=scores.json"],
            ["predict", BEST, PIPELINE, "--input=pictures/a", "--output=labels.jsonl"],
            fit("odd", *WHITENED, PIPELINE, "--data.batch_size=6"),
        ]
        first, _ = run_all(2, commands)
        assert first.status == 2, first.err
        assert Path("odd").exists(), first.err
    return first


@pytest.fixture(autouse=True)
def among_the_runs(in_empty_folder, request, monkeypatch):
    if "prepared" in request.fixturenames:
        monkeypatch.chdir(request.getfixturevalue("prepared"))


def seen(folder):
    return [torch.load(path) for path in sorted(Path(folder).glob("rank*.pt"))]


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=2e-6)


def assert_same_training(folder, reference):
    """Assert the same gradients, checkpoint, scores and counts, within rounding."""
    ours, theirs = (
        {name: x for rank in seen(each) for name, x in rank["gradients"].items()}
        for each in (folder, reference)
    )
    assert_close(ours, theirs)
    ours, theirs = load(folder), load(reference)
    for key in ("state_dict", "training_weights"):
        assert list(ours[key]) == list(theirs[key])
        assert_close(ours[key], theirs[key])
    assert_close(ours["optimizer_states"], theirs["optimizer_states"])
    ours, theirs = (
        json.loads(Path(each, "history.json").read_text()) for each in (folder, reference)
    )
    assert [batch["pictures"] for batch in ours["validations"][-1]["batches"]] == [6, 6, 3]
    for rows in ("epochs", "validations"):
        for row, expected in zip(ours[rows], theirs[rows], strict=True):
            for key in expected.keys() & {"epoch", "pictures", "loss", "top1", "top5"}:
                assert row[key] == pytest.approx(expected[key], rel=1e-5), key
    ours, theirs = (
        [row["train/loss"] for row in harness.metrics(each) if "train/loss" in row]
        for each in (folder, reference)
    )
    assert ours == pytest.approx(theirs, rel=1e-5)


@slow
@pytest.mark.parametrize(
    ("folder", "reference"),
    [
        ("pipeline", "one"),
        ("sharded", "one doubled"),
        ("one", "own step"),  # this way round, since its history has no accuracies to compare
        ("own pipeline", "one own"),
        ("own sharded", "one own"),
        ("synced", "one joined"),
        ("synced and sharded", "one joined"),
    ],
)
def test_two_ranks_train_as_one_process_does(two_ranks, folder, reference):
    assert_same_training(folder, reference)


@slow
@pytest.mark.parametrize(("folder", "most"), [("pipeline", 0.6), ("sharded", 0.51)])
def test_each_rank_holds_only_its_share(two_ranks, folder, most):
    for kind in ("weights", "state"):
        shares, whole = [rank[kind] for rank in seen(folder)], seen("one")[0][kind]
        assert sum(shares) == whole
        assert max(shares) < most * whole


@slow
def test_clipping_takes_the_norm_over_all_stages(two_ranks):
    gradients = [x.flatten() for rank in seen("pipeline") for x in rank["gradients"].values()]
    assert torch.cat(gradients).norm().item() == pytest.approx(0.5, rel=1e-4)


@slow
def test_a_killed_pipeline_resumes_exactly(two_ranks):
    assert "Resuming from step" in two_ranks.err
    harness.assert_same_run("killed", "unbroken")


@slow
def test_checkpoints_pass_between_a_pipeline_and_one_process(two_ranks):
    for source, folder in (("one", "extended"), ("pipeline", "handed back")):
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("rank*.pt"))
        assert "Resuming from step 4" in run(*fit(folder, *LONGER)).succeeded().err
    assert_same_training("taken over", "extended")
    assert_same_training("handed back", "extended")


@slow
def test_a_pipeline_starts_from_given_weights_with_a_frozen_stage(two_ranks):
    run(*fit("one frozen", *FROZEN)).succeeded()
    assert not seen("frozen")[0]["gradients"]
    assert_same_training("frozen", "one frozen")


@slow
def test_a_pipeline_trains_in_mixed_precision(two_ranks):
    ours, full = (harness.metrics(each)[0]["train/loss"] for each in ("bf16", "pipeline"))
    assert ours != full
    assert ours == pytest.approx(full, rel=0.05)


@slow
def test_validate_and_predict_match_one_process(two_ranks):
    scores = json.loads(Path("scores.json").read_text())
    assert scores == pytest.approx(harness.summary("one")["best"]["scores"], rel=1e-5)
    alone = run("predict", BEST, "--input=pictures/a").succeeded().out
    assert Path("labels.jsonl").read_text() == alone
    staged = run("predict", "--ckpt_path=pipeline/checkpoints/best.ckpt", "--input=pictures/a")
    ours, theirs = (
        [json.loads(line)["label"] for line in out.splitlines()]
        for out in (staged.succeeded().out, alone)
    )
    assert ours == theirs


@slow
def test_a_batch_that_cannot_be_split_is_refused(two_ranks):
    two_ranks.refused("A batch of 6", "4 equal micro-batches")


@slow
def test_replicas_and_middle_stages_train_as_one_process_does(prepared):
    # With one micro-batch, shared statistics are those of the joined batch.
    whole_batches = pipeline(stages=2, micro_batches=1, schedule="gpipe")
    halved = flags({"model.lr": 0.015, "model.filter_lr": 0.01, "model.head_lr": 0.0008})
    commands = [
        fit("replicas", *WHITENED, SYNC, *whole_batches),
        fit("scaled", *WHITENED, SYNC, *whole_batches, *halved, "--model.scale_lr=true"),
        fit("four stages", *MIXED, PIPELINE),
    ]
    for result in run_all(4, commands):
        result.succeeded()
    assert_same_training("four stages", "one")
    assert_same_training("replicas", "one joined")
    assert_close(load("scaled")["state_dict"], load("one joined")["state_dict"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*plugins.REGRESSION, PIPELINE], ["Regression", "Pipelines"]),
        ([*TINY_IMAGE, *pipeline(stages=2)], ["multiple of 2", "--trainer.devices"]),
        ([*TINY_IMAGE, *pipeline(micro_batches=0)], ["micro_batches must be at least 1"]),
    ],
    ids=["task", "stages", "micro-batches"],
)
def test_what_cannot_work_is_refused(arguments, words):
    run(*fit("run", *arguments)).refused(*words)


class Staged(plugins.Regression):
    updates = None

    def pipeline_network(self):
        return self.net, torch.zeros(1, 4)


def test_too_few_micro_batches_to_interleave_are_refused():
    trainer = Trainer(devices=2, strategy=PipelineStrategy(micro_batches=1))
    with pytest.raises(UserError, match="gpipe"):
        trainer.strategy.connect(Staged())


def test_loss_scaling_is_refused():
    trainer = Trainer(devices=2, strategy="pipeline")
    trainer.precision_plugin.scaler = torch.amp.GradScaler("cpu")  # a CPU would be given bf16
    with pytest.raises(UserError, match="16-mixed"):
        trainer.strategy.connect(Staged())
