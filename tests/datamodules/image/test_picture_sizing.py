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
    "model.linear_probe": False,
}
SMALL = "vit_small_patch14_dinov2.lvd142m"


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
        (20, 32, {}, SMALL, 224),
        (600, 32, {}, SMALL, 168),
        (1000, 3000, {}, SMALL, 224),
        (2500, 500, {}, SMALL, 168),
        (100_000, 28, {}, SMALL, 168),
        (200_000, 64, {}, "whitened", 64),
        (50_000, 300, {"data.max_per_class": 500}, SMALL, 224),
        (200, 500, {"model.pretrained": False}, "whitened", 64),
        (900, 32, {"model.pretrained": False, "model.weights_file": "w"}, SMALL, 168),
    ],
    ids=str,
)
def test_the_network_its_size_and_its_optimizer_go_together(count, side, given, network, size):
    found = chosen(count, side, given)
    assert (found["model.network"], found["data.size"]) == (network, size)
    assert found["model.optimizer"].startswith("muon" if network == "whitened" else "adamw")
    if network == "whitened":
        assert 1 <= found["trainer.val_check_interval"] < found["trainer.max_steps"]
    else:
        method = (found[x] for x in ("model.linear_probe", "model.freeze", "trainer.max_steps"))
        assert tuple(method) == (True, "body", 1)
    assert not any("flip" in name or "crop" in name for name in found)


def test_later_choices_follow_a_flag():
    assert chosen(20, 32, {"model.network": "cifar_resnet20"})["model.pretrained"] is False
    scratch = {"model.pretrained": False, "model.optimizer": "adam"}
    assert "model.filter_lr" not in chosen(50_000, 32, scratch)
    tuned = chosen(1000, 32, {"model.freeze": []})
    assert tuned["model.linear_probe"] and tuned["trainer.max_steps"] > 60
    assert "model.linear_probe" not in chosen(1000, 32, {"model.network": "resnet18"})
    assert chosen(50_000, 32, {"data.max_per_class": 5})["data.max_held_out"] == 50
    assert chosen(20, 32, {"model.balance": False})["checkpoint.monitor"] == "val/top1"
    assert chosen(20, 32, {"trainer.max_steps": 10})["trainer.val_check_interval"] == 2
    assert chosen(320, 32, {"trainer.max_epochs": 5})["trainer.val_check_interval"] == 20


def test_the_size_is_the_usual_longer_side():
    for n, size in enumerate([(160, 20), (30, 160), (900, 900), (8, 8), (160, 90)]):
        write(f"d/{'ab'[n % 2]}/{n}.png", n, size)
    write("d/a/cut.png", b"")
    assert chosen(2, 2, {"model.network": "resnet18"}, data("d"))["data.size"] == 160


def test_the_recipe_asks_for_data_and_keeps_the_whole_picture():
    run("check", "--config=image/auto.yaml").refused("--data.root")
    root, short = harness.write_pictures("d"), "--trainer.max_steps=2"
    fit = ["fit", "--config=image/auto.yaml", "--data.root", root, "--model.pretrained=false"]
    run(*fit, short, "--run_dir=run").succeeded()
    settings = harness.load("run")["leyden"]["config"]["data"]["init_args"]
    assert (settings["crop"], settings["augment"]["flip"]) == (None, 0)
