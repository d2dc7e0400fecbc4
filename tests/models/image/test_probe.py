"""A head on frozen, cached features, from `fit` to `predict`."""

import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import leyden
from leyden.datamodules.image.batching import TrainingBatches
from leyden.datamodules.image.feature_cache import FeatureCache
from leyden.io.run_folder import RunFolder
from leyden.models.image import logistic, review
from leyden.models.image.features import Encoder
from leyden.testing.references import made_once
from tests import harness, several_ranks
from tests.harness import run
from tests.models.image import tinted

BEST = "run/checkpoints/best.ckpt"


@pytest.fixture(scope="module")
def probed(isolated, tmp_path_factory):
    """A folder with `data`, in which one picture is misfiled and one repeated, and its `run`."""

    def make(folder):
        tinted.folders(folder / "data/train", {"red": 30, "green": 15})
        tinted.folders(folder / "data/test", {"red": 4, "green": 4})
        tinted.tinted(folder / "data/train/red/=misfiled.png", ["green"], 1)
        with Image.open(folder / "data/train/red/3.png") as original:
            original.resize((50, 50)).save(folder / "data/train/red/again.jpg", quality=95)
        run("fit", *flags(folder), "--run_dir", folder / "run").succeeded()

    return made_once(tmp_path_factory, "probed", make)


def flags(folder):
    return [*tinted.probing(folder), f"--data.root={folder}/data"]


@pytest.fixture
def encoded(monkeypatch):
    """The sizes of the blocks that go through the frozen network."""
    sizes, real = [], Encoder._encoded
    monkeypatch.setattr(Encoder, "_encoded", lambda own, x: sizes.append(len(x)) or real(own, x))
    return sizes


def rows(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


def test_the_run_shows_the_misfiled_picture_and_the_copy(probed):
    best = harness.summary(probed / "run")["best"]
    assert best["monitor"] == "val/balanced_accuracy" and best["score"] > 0.8
    assert "red" in best["protocol"]["recognised"] and "suspects.csv" in best["protocol"]["data"]
    name, _, label, _, suggestion = rows(probed / "run/suspects.csv")[1]
    assert (Path(name).name, label, suggestion) == ("=misfiled.png", "red", "green")
    one, split, _, other, same_split, *_ = rows(probed / "run/duplicates.csv")[1]
    assert ({Path(one).name, Path(other).name}, split) == ({"3.png", "again.jpg"}, same_split)
    shown = {x.title: x for x in RunFolder(probed / "run").read_exhibits()[1]}
    assert "=misfiled.png" in shown["Suspect labels"].pictures[0].caption
    assert "again.jpg" in shown["Near-duplicates"].pictures[0].caption


def test_another_split_and_seed_encode_nothing_and_mirror_images_are_encoded_once(probed, encoded):
    other = ["--data.split_seed=1", "--seed_everything=1", "--data.augment.flip=0.5"]
    result = run("fit", *flags(probed), *other).succeeded()
    assert "Encoding 0 of the 38 training pictures" in result.err
    assert sum(encoded) == 38


def test_cached_scores_are_those_of_the_whole_calibrated_network(probed):
    checkpoint = probed / "run/checkpoints/best.ckpt"
    run(
        "test", "--ckpt_path", checkpoint, "--model.flip_average=true", "--output=s.json"
    ).succeeded()
    model = leyden.load(checkpoint, flip_average=True, embeddings=True)
    outputs = model.predict(probed / "data/test")
    own = [
        top["probability"]
        for each in outputs
        for top in each["top"]
        if top["label"] == Path(each["path"]).parent.name
    ]
    assert model.calibration.temperature != 1
    loss = json.loads(Path("s.json").read_text())["test/loss"]
    assert loss == pytest.approx(-np.log(own).mean(), rel=1e-3)

    model.flip_average = False
    (output,) = model.predict(outputs[0]["path"])
    logits = model.network.layers.head(torch.tensor(output["embedding"]))
    likeliest = (logits / model.calibration.temperature).softmax(0).max().item()
    assert output["top"][0]["probability"] == pytest.approx(likeliest, abs=1e-4)
    assert output["embedding"] == outputs[0]["embedding"]
    (row,) = model.prediction_rows(None, output)
    assert list(row)[-2:] == ["embedding_192", "error"]


def test_check_only_times_a_block(probed, encoded):
    assert "Time: about" in run("check", *flags(probed), "--data.size=48").succeeded().out
    assert sum(encoded) <= 4 + 9  # and the sanity check's validation pictures


def test_init_from_adds_a_class_but_will_not_forget_one(probed):
    shutil.copytree(probed / "data/train", "more"), tinted.folders("more", {"blue": 10})
    start = ["fit", "--init_from", probed / "run/checkpoints/best.ckpt", "--data.root=more"]
    run(*start, "--run_dir=run").succeeded()
    model = leyden.load(BEST)
    assert model.classes == ["green", "red", "blue"]
    before, now = (
        set(harness.load(x)["leyden"]["held_out"]["train"]) for x in (probed / "run", "run")
    )
    assert (
        before < now and "blue 2 of 2" in harness.summary("run")["best"]["protocol"]["recognised"]
    )
    new = tinted.folders("new", dict.fromkeys(tinted.TINTS, 2))
    assert [x["label"] for x in model.predict(new)] == sorted([*tinted.TINTS] * 2)
    shutil.rmtree("more/red")
    run(*start).refused("'blue'", "'red'", "forget")


@pytest.mark.slow
def test_fine_tuning_goes_on_from_the_head_and_resumes_exactly(probed):
    fit = ["fit", *flags(probed), *harness.FAULTS, "--model.freeze=[]", "--trainer.max_steps=6"]
    fit += ["--averaging.decay=0.9", "--model.lr=0.00001"]
    run(*fit, "--run_dir=whole").succeeded()
    assert run(*fit, "--run_dir=run", env={"FAULT": "crash:4:0"}).status == 1
    assert "Encoding" not in run(*fit, "--run_dir=run").succeeded().err
    harness.assert_same_run("run", "whole")
    assert rows("run/suspects.csv") == rows(probed / "run/suspects.csv")
    frozen, tuned = (harness.load(x)["state_dict"] for x in (probed / "run", "run"))
    torch.testing.assert_close(tuned, frozen, atol=1e-3, rtol=0)
    body = "network.layers.blocks.0.mlp.fc1.weight"
    assert not torch.equal(tuned[body], frozen[body])


@pytest.mark.slow
def test_ranks_share_the_encoding_and_find_the_same_head_though_sharded(probed):
    kinds = ("ddp", "sharded")
    fits = [["fit", *flags(probed), f"--trainer.strategy={x}", f"--run_dir={x}"] for x in kinds]
    for result in several_ranks.run_all(2, fits, {"LEYDEN_CACHE": Path("empty").absolute()}):
        result.succeeded()
    alone = harness.load(probed / "run")["state_dict"]
    for kind in kinds:
        torch.testing.assert_close(harness.load(kind)["state_dict"], alone, atol=3e-3, rtol=0)
        assert rows(f"{kind}/suspects.csv") == rows(probed / "run/suspects.csv")


def test_the_cache_drops_a_damaged_file_and_keeps_the_rest(tmp_path, monkeypatch):
    monkeypatch.setenv("LEYDEN_CACHE", str(tmp_path))
    cache = FeatureCache("encoder")
    cache.add({-5: torch.ones(3)})
    (first,) = cache.folder.iterdir()
    cache.add({7: torch.zeros(3), 8: torch.arange(3.0)})
    first.write_bytes(first.read_bytes()[:-1] + b"\1")
    (cache.folder / "cut.safetensors").write_bytes(b"\0")
    found = FeatureCache("encoder").get([-5, 8, 9])
    assert {x: y.tolist() for x, y in found.items()} == {8: [0, 1, 2]}
    assert len(list(cache.folder.iterdir())) == 1
    assert 7 not in FeatureCache("another")


def test_the_head_learns_no_picture_that_repeats_a_held_out_one(monkeypatch):
    """Features pair each validation picture with a training one, as they would a crop."""
    learnt, real = [], logistic.fit
    monkeypatch.setattr(logistic, "fit", lambda x, **y: learnt.append(len(x)) or real(x, **y))
    monkeypatch.setattr(review, "duplicates", lambda _: [(39, 0, 0.9), (1, 0, 0.9)])
    tinted.folders("data/train", {"red": 20, "green": 20})
    run("fit", *flags("."), "--data.val_fraction=0.1", "--run_dir=run").succeeded()
    assert set(learnt) == {36 - 2}
    assert harness.summary("run")["best"]["protocol"]["data"].endswith("validation pictures: 2")


def test_fine_tuning_reads_no_such_picture_and_first_scores_the_solved_head(monkeypatch):
    read, real = set(), TrainingBatches.__init__

    def noting(own, store, *args, **kwargs):
        def pixels(rows):
            read.update(rows.tolist())
            return store.pixels(rows)

        real(own, store, *args, **kwargs)
        own.store = SimpleNamespace(pixels=pixels)

    monkeypatch.setattr(TrainingBatches, "__init__", noting)
    monkeypatch.setattr(review, "duplicates", lambda _: [(39, 0, 0.9), (1, 0, 0.9)])
    tinted.folders("data/train", {"red": 20, "green": 20})
    steps = ["--data.batch_size=18", "--trainer.max_steps=4", "--trainer.val_check_interval=4"]
    tuned = ["--data.val_fraction=0.1", "--model.freeze=[]", *steps]
    run("fit", *flags("."), *tuned, "--run_dir=run").succeeded()
    assert read == set(range(2, 36))
    assert [row["step"] for row in harness.metrics("run") if "val/top1" in row] == [1, 4]


def test_a_class_whose_pictures_all_look_alike_is_still_learnt():
    rows, labels = torch.tensor([1, 1, 0, 1, 0, 0]).bool(), torch.tensor([0, 0, 0, 1, 1, 1])
    assert review.spare(rows, labels).tolist() == [False, False, False, True, False, False]


def test_a_table_is_no_input_to_predict(probed):
    Path("test.csv").write_text("id,label\n1,\n2,\n")
    run("predict", "--ckpt_path", probed / BEST, "--input=test.csv").refused("folder")
