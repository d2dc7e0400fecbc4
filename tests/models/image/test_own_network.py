"""Subclasses with another network or another loss term. test_pipeline.py shards and cuts one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import leyden
from leyden.datamodules.samples import shapes
from leyden.models.image import ImageClassifier
from leyden.models.image.pretrained import PretrainedWeights
from tests import harness
from tests.harness import TINY_IMAGE, run
from tests.models.image.classifiers import classifier, pixels

BEST = "run/checkpoints/best.ckpt"


@pytest.mark.slow
def test_the_example_trains_predicts_and_exports(monkeypatch):
    import onnxruntime

    for name in ("own_network.py", "own_network.yaml"):
        shutil.copy(harness.CHECKOUT / "examples" / name, ".")
    monkeypatch.syspath_prepend(Path.cwd())
    short = ["--model.channels=16", "--model.lr=0.01", "--trainer.max_epochs=2"]
    run("fit", "--config=own_network.yaml", *short, "--run_dir=run").succeeded()
    assert harness.summary("run")["best"]["scores"]["val/top1"] > 2 / 6  # chance is 1 / 6

    model = leyden.load(BEST, allow_import=["own_network"], top_k=6)
    assert model.network.head.in_features == 16
    model.export(Path(), "onnx")
    picture = shapes.draw("star").resize((32, 32))
    session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    (theirs,) = session.run(None, {"pixels": np.stack([picture])})
    (output,) = model.predict(picture)
    classes = json.loads(Path("model.json").read_text())["classes"]
    assert dict(zip(classes, theirs[0].tolist(), strict=True)) == pytest.approx(
        {top["label"]: top["probability"] for top in output["top"]}, abs=1e-5
    )


class Linear(ImageClassifier):
    def build_network(self):
        return nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 4), nn.Linear(4, 3))


class Wrapped(ImageClassifier):
    def build_network(self):
        return nn.Sequential(super().build_network(), nn.Dropout())


def test_a_network_gets_pixels_as_floats_of_its_own_type():
    model = classifier(kind=Linear).double()
    assert torch.equal(model(pixels()), model.network(pixels().double()))


@pytest.mark.parametrize(("kind", "head"), [(Linear, "2."), (Wrapped, "0.layers.head.")])
def test_another_network_starts_from_a_file_under_a_new_head(kind, head):
    model = classifier(kind=kind)
    layers = model.network if kind is Linear else model.network[0].layers
    torch.save(layers.state_dict(), "weights.pth")
    found = PretrainedWeights(model.network, model.network_config, Path("weights.pth")).weights()
    left_out = model.network.state_dict().keys() - found.keys()
    assert {x for x in left_out if not x.startswith(head)} <= {"0.mean", "0.std"}
    assert found
    assert not any(name.startswith(head) for name in found)


def test_an_added_terms_weights_are_trained_and_saved():
    probed = ["--model=tests.models.image.classifiers.Probed", "--trainer.max_steps=2"]
    run("fit", *TINY_IMAGE, *probed, "--run_dir=run").succeeded()
    assert harness.load("run")["state_dict"]["probe.weight"].all()  # it began at zero
    assert harness.metrics("run")[0]["train/loss/probe"] > 0
