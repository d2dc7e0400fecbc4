"""What `image/auto.yaml` chooses."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from leyden.config.sizing import Choices
from leyden.datamodules.image import sizing
from leyden.datamodules.image.listing import Listing
from tests import harness
from tests.datamodules.image.albums import data, write
from tests.harness import run

DEFAULTS = {
    "data.max_per_class": None,
    "data.max_pixels": 10**8,
    "data.max_memory_mb": 1024,
    "model.weights_file": None,
}


def chosen(count, side, given=None, pictures=None):
    pixels, given = np.broadcast_to(np.uint8(0), (count, side, side, 3)), given or {}
    listing = Listing(Path(), Path(), [""] * count, ["a", "b"] * (count // 2), pixels)
    made_up = SimpleNamespace(locations=SimpleNamespace(listing={"train": listing}.get))
    choices = Choices(DEFAULTS | given, given)
    sizing.classifier(pictures or made_up, choices)
    return {each.setting: each.value for each in choices.made}


@pytest.mark.parametrize(
    ("count", "side", "given", "network", "size"),
    [
        (20, 32, {}, "resnet18.a1_in1k", 128),
        (2000, 3000, {}, "resnet18.a1_in1k", 224),
        (50_000, 160, {}, "resnet18.a1_in1k", 160),
        (50_000, 28, {}, "whitened", 32),
        (1_000_000, 64, {}, "whitened", 64),
        (50_000, 32, {"data.max_per_class": 100}, "resnet18.a1_in1k", 128),
        (50_000, 32, {"model.pretrained": True}, "resnet18.a1_in1k", 128),
        (200, 500, {"model.pretrained": False}, "whitened", 64),
        (200, 32, {"model.pretrained": False, "model.weights_file": "w"}, "resnet18.a1_in1k", 128),
    ],
    ids=str,
)
def test_the_network_its_size_and_its_optimizer_go_together(count, side, given, network, size):
    found = chosen(count, side, given)
    assert (found["model.network"], found["data.size"]) == (network, size)
    assert found["model.optimizer"].startswith("muon" if network == "whitened" else "adamw")
    assert 1 <= found["trainer.val_check_interval"] < found["trainer.max_steps"]
    assert not any("flip" in name or "crop" in name for name in found)


def test_later_choices_follow_a_flag():
    assert chosen(20, 32, {"model.network": "cifar_resnet20"})["model.pretrained"] is False
    assert "model.filter_lr" not in chosen(50_000, 32, {"model.optimizer": "adam"})
    assert chosen(20, 32, {"trainer.max_steps": 10})["trainer.val_check_interval"] == 2
    assert chosen(320, 32, {"trainer.max_epochs": 5})["trainer.val_check_interval"] == 10


def test_the_size_is_the_usual_longer_side():
    for n, size in enumerate([(160, 20), (30, 160), (900, 900), (8, 8), (160, 90)]):
        write(f"d/{'ab'[n % 2]}/{n}.png", n, size)
    write("d/a/cut.png", b"")
    assert chosen(2, 2, pictures=data("d"))["data.size"] == 160


def test_the_recipe_asks_for_data_and_keeps_the_whole_picture():
    run("check", "--config=image/auto.yaml").refused("--data.root")
    root, short = harness.write_pictures("d"), "--trainer.max_steps=2"
    fit = ["fit", "--config=image/auto.yaml", "--data.root", root, "--model.pretrained=false"]
    run(*fit, short, "--run_dir=run").succeeded()
    settings = harness.load("run")["leyden"]["config"]["data"]["init_args"]
    assert (settings["crop"], settings["augment"]["flip"]) == (None, 0)
