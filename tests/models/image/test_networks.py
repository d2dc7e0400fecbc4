import pytest
import torch
from torch import nn

from leyden import UserError
from leyden.models.image import learning_rates, surgery
from tests.models.image.classifiers import classifier, patches, pixels


def trainable(model):
    return {name for name, x in model.network.layers.named_parameters() if x.requires_grad}


@pytest.mark.parametrize(
    ("network", "head"),
    [
        ("whitened", "head"),
        ("cifar_resnet8", "head"),
        ("test_resnet", "fc"),
        ("timm/test_vit", "head"),
        ("test_convnext.r160_in1k", "head.fc"),
        ("torchvision/squeezenet1_1", "classifier.1"),
        ("torchvision/mobilenet_v3_small", "classifier.3"),
    ],
)
def test_any_network_gets_a_head_that_can_train_alone(network, head):
    model = classifier(network=network, freeze="body").train()
    before = {name: x.clone() for name, x in model.state_dict().items()}
    assert model(pixels()).shape == (4, 3)
    assert {name.rpartition(".")[0] for name in trainable(model)} == {head}
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_layers_are_frozen_by_name_with_their_statistics():
    model = classifier(network="cifar_resnet8", freeze="stem,stage2").train()
    model(pixels())
    assert {name.split(".")[0] for name in trainable(model)} == {"stage1", "stage3", "head"}
    counts = {k.split(".")[2]: int(x) for k, x in model.state_dict().items() if "tracked" in k}
    assert counts == {"stem": 0, "stage1": 1, "stage2": 0, "stage3": 1}


@pytest.mark.parametrize(("depth", "weights"), [(20, 269_722), (56, 853_018)])
def test_cifar_resnets_have_the_published_sizes(depth, weights):
    layers = classifier("0123456789", network=f"cifar_resnet{depth}").network.layers
    assert sum(isinstance(x, nn.Conv2d | nn.Linear) for x in layers.modules()) == depth
    assert sum(x.numel() for x in layers.parameters()) == weights


def test_the_stem_whitens_the_training_pictures():
    network = classifier().network
    values = network.normalised(pixels(16))
    assert values.mean((0, 2, 3)).abs().max() < 0.01
    assert values.std((0, 2, 3)).tolist() == pytest.approx([1] * 3, abs=0.03)
    assert (torch.corrcoef(patches(values).T) - torch.eye(12)).max() > 0.5
    first, second = network.layers.stem[0](values).movedim(1, -1).flatten(0, 2).chunk(2, 1)
    torch.testing.assert_close(first.T @ first / len(first), torch.eye(12), atol=0.02, rtol=0)
    assert torch.equal(second, -first)


def test_normalisation_is_as_given_or_as_published():
    published = classifier(network="test_vit", pretrained=True).network
    assert published.mean.tolist() == published.std.tolist() == [0.5] * 3
    given = classifier(mean=(0, 0.2, 1), std=(1, 0.4, 0.5)).network
    white = given.normalised(torch.full((1, 3, 1, 1), 255))
    assert white.flatten().tolist() == pytest.approx([1, 2, 0])


@pytest.mark.parametrize("network", ["test_resnet", "torchvision/resnet18"])
def test_a_small_stem_keeps_the_pictures_size(network):
    sides = []
    for small in (False, True):
        model = classifier(network=network, small_stem=small)
        model.network.layers.layer1.register_forward_hook(lambda *x: sides.append(x[2].shape[-1]))
        model(pixels())
    assert sides == [8, 32]


def test_xavier_bounds_every_new_weight():
    for layer in classifier(network="cifar_resnet8", init="xavier").modules():
        if isinstance(layer, nn.Conv2d):
            bound = (6 / (9 * (layer.in_channels + layer.out_channels))) ** 0.5
            assert 0.95 * bound < layer.weight.abs().max() <= bound


def test_channels_last_changes_the_layout_and_not_the_scores():
    models = [classifier(network="cifar_resnet8", channels_last=x) for x in (True, False)]
    features = [x.network.layers.stem(x.network.normalised(pixels())) for x in models]
    assert [each.is_contiguous() for each in features] == [False, True]
    torch.testing.assert_close(*(model(pixels()) for model in models), atol=1e-4, rtol=1e-4)


def test_filters_head_and_the_rest_each_have_their_rate():
    model = classifier(optimizer="muon", lr=0.1, filter_lr=0.2, head_lr=0.3)
    groups = model.build_optimizers()["network"].param_groups
    found = [(x["lr"], x["orthogonal"], {p.ndim for p in x["params"]}) for x in groups]
    assert found == [(0.2, True, {4}), (0.3, False, {2}), (0.1, False, {1})]
    assert sum(len(group["params"]) for group in groups) == len(trainable(model))


def test_blocks_are_disjoint_and_hold_most_weights():
    layers = classifier(network="test_resnet").network.layers
    inside = [x for block in surgery.blocks_of(layers) for x in block.parameters()]
    assert len(inside) == len(set(inside))
    assert sum(x.numel() for x in inside) > 0.9 * sum(x.numel() for x in layers.parameters())


def test_milestones_in_epochs_steps_and_shares_worked_by_hand():
    schedule = learning_rates.ScheduleConfig(
        "1 epoch", "none", ["2 epochs", 5, "75%"], 0.5
    ).schedule(2, scale=4)
    assert [schedule.at(step, 8) for step in range(8)] == [2, 4, 4, 4, 2, 1, 0.5, 0.5]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"network": "resnet81"}, "Near: resnet"),
        ({"network": "resnet18.nothing"}, "there is no"),
        ({"network": "hf-hub:someone/model"}, "there is no"),
        ({"network": "cifar_resnet21"}, r"6n \+ 2"),
        ({"size": 4}, "--data.size 4"),
        ({"pretrained": True}, "no weights are published"),
        ({"small_stem": True}, "small_stem"),
        ({"network": "test_vit", "small_stem": True}, "small_stem"),
        ({"freeze": ("block",)}, "Did you mean blocks"),
        ({"freeze": ("body", "head")}, "nothing to train"),
        ({"milestones": ("3 days",)}, "30 epochs"),
        ({"std": (1, 0, 1)}, "--model.std"),
        ({"top_k": 0}, "--model.top_k"),
    ],
    ids=str,
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(UserError, match=words):
        classifier(**settings)
