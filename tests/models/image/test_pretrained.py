"""Starting from published or saved weights."""

import socket
from pathlib import Path

import pytest
import safetensors.torch
import torch
import torchvision

import leyden
from leyden.models.image import zoo
from leyden.models.image.cifar_resnet import CifarResNet
from tests import harness
from tests.harness import SMALL_IMAGE, run

BEST = "run/checkpoints/best.ckpt"
STILL = [
    "--config=image/finetune.yaml",
    "--data.root=data",
    "--data.size=32",
    "--model.freeze=body",
]
STILL += ["--trainer.max_steps=2", "--run_dir=run"]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*_):
        raise AssertionError("a connection was attempted")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    harness.write_pictures("data", classes=("one", "other"))


def layers(folder="run"):
    weights = harness.load(folder)["state_dict"]
    return {k.removeprefix("network.layers."): x for k, x in weights.items() if ".layers." in k}


def assert_same_but(ours, theirs, *new):
    kept = [name for name in theirs if not name.startswith(new)]
    assert len(kept) > 10
    assert all(torch.equal(ours[name], theirs[name]) for name in kept)


@pytest.mark.parametrize("name", ["weights.safetensors", "weights.pth"])
def test_a_file_of_weights_is_needed_only_to_start(name):
    weights = zoo.find("test_resnet", 32).build(1000).state_dict()
    (torch.save if name.endswith("pth") else safetensors.torch.save_file)(weights, name)
    fit = ["fit", *STILL, "--model.network=test_resnet", f"--model.weights_file={name}"]
    run(*fit, "--model.small_stem=true").succeeded()
    assert_same_but(layers(), weights, "fc.", "conv1.0.")
    assert leyden.load(BEST).network.layers.conv1[0].weight.requires_grad
    run("predict", "--ckpt_path", BEST, "--model.small_stem=false").refused("small_stem true")
    assert len(layers()["fc.weight"]) == 2
    Path(name).unlink()
    run(*fit, "--model.small_stem=true", "--trainer.max_steps=3").succeeded()
    run("fit", "--init_from", BEST, "--run_dir=again").succeeded()
    assert len(leyden.load(BEST).predict("data")) == 8


def test_torchvisions_published_weights_are_fetched_once(monkeypatch):
    weights, asked = torchvision.models.squeezenet1_1().state_dict(), []
    fetch = "torchvision.models._api.load_state_dict_from_url"
    monkeypatch.setattr(fetch, lambda url, *_, **__: asked.append(url) or weights)
    run("fit", *STILL, "--model.network=torchvision/squeezenet1_1").succeeded()
    run("predict", "--ckpt_path", BEST, "--input=data").succeeded()
    assert_same_but(layers(), weights, "classifier.")
    assert len(asked) == 1


def test_a_failed_download_names_the_way_round_it(monkeypatch):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", offline)
    run("fit", *STILL, "--model.network=torchvision/squeezenet1_1").refused(
        "squeezenet1_1-", "--model.weights_file", "--model.pretrained false"
    )
    monkeypatch.setattr(zoo.Timm, "published", offline)
    run("fit", "--config=image/auto.yaml", "--data.root=data", "--model.network=test_vit").refused(
        "model.safetensors from timm/test_vit", "--model.pretrained false"
    )


def test_a_checkpoint_starts_a_model_of_other_classes(recogniser):
    run("fit", "--init_from", recogniser, "--data.root=data").refused("--model.weights_file")
    new = ["--data.root=data", "--model.freeze=body", "--model.weights_file", recogniser]
    run("fit", *SMALL_IMAGE, *new, "--run_dir=run").succeeded()
    before, after = leyden.load(recogniser), leyden.load(BEST)
    assert_same_but(after.state_dict(), before.state_dict(), "network.layers.head")
    assert after.classes == ["one", "other"]


def test_fine_tuning_starts_a_new_history_and_may_change_the_size(recogniser):
    tune = ["--init_from", recogniser, "--data.size=40", "--trainer.max_steps=1", "--run_dir=run"]
    assert "40x40" in run("fit", *tune, "--data.max_per_class=2").succeeded().out
    assert leyden.load(BEST).framing.size == 40
    assert Path("run/history.json").read_text().count('"whole"') == 1


@pytest.mark.parametrize("contents", [{"other": torch.zeros(1)}, [1], None], ids=str)
def test_a_file_that_does_not_fit_is_named(contents):
    torch.save(contents, "weights.pth")
    if contents is None:
        Path("weights.pth").write_text("no weights")
    fit = ["fit", *STILL, "--model.network=cifar_resnet8", "--model.weights_file=weights.pth"]
    run(*fit).refused("weights.pth")


def test_a_deeper_networks_weights_are_refused():
    torch.save(CifarResNet(10, blocks=2).state_dict(), "weights.pth")
    fit = ["fit", *STILL, "--model.network=cifar_resnet8", "--model.weights_file=weights.pth"]
    run(*fit).refused("another network's", "stage1.1.")
