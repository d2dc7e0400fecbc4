"""The rule of kg/auto.yaml."""

from types import SimpleNamespace

import pytest
import torch

from leyden.config.sizing import Choices
from leyden.datamodules.kg.sizing import auto
from leyden.datamodules.kg.splits import Splits
from tests.harness import run


def chosen(facts, entities, linked=False, text=False, **given):
    train = torch.zeros(1, 3, dtype=torch.int32).expand(facts, 3)
    splits = Splits(
        {"train": train, "val": train[:1] + (not linked)}, {}, [], [], (entities, 5), {}
    )
    given = {f"trainer.{name}": value for name, value in given.items()}
    data = SimpleNamespace(splits=splits, has_text=text, group_held_out=True)
    auto(data, choices := Choices(given, given))
    return {choice.setting: choice.value for choice in choices.made}


def test_a_sparser_graph_is_regularised_more():
    norms = [chosen(30_000, entities)["model.lambda_n3"] for entities in (200, 2000, 20_000)]
    assert norms[0] < norms[1] < norms[2]


@pytest.mark.parametrize(("facts", "entities"), [(1, 2), (40, 12), (9000, 900), (10**7, 4 * 10**6)])
def test_any_size_gets_several_passes_and_a_table_that_fits(facts, entities):
    found = chosen(facts, entities, text=True)
    assert found["trainer.max_steps"] * found["data.batch_size"] >= 5 * 2 * facts
    assert 1 <= found["trainer.val_check_interval"] <= found["trainer.max_steps"]
    assert found["model.dim"] * entities * 4 <= 2**30


def test_every_graph_gets_paths_and_a_huge_one_no_embeddings():
    small, huge = chosen(500, 100), chosen(10**7, 10**6)
    assert (small["model.method"], huge["model.method"]) == ("both", "paths")
    assert "model.dim" not in huge
    assert huge["trainer.max_steps"] <= 10_000


def test_attention_is_chosen_only_to_read_text():
    assert [chosen(500, 100, text=x)["model.encoder"] for x in (False, True)] == ["none", "edges"]


def test_a_sparser_graph_is_searched_deeper():
    assert chosen(2000, 1000)["model.paths.layers"] > chosen(20_000, 1000)["model.paths.layers"]


def test_training_hides_what_validation_lacks():
    hidden = [chosen(99, 9, linked)["model.neighbours.hide"] for linked in (False, True)]
    assert hidden == ["pair", "edge"]


def test_validation_follows_a_length_that_is_given():
    assert chosen(800, 99, max_steps=12)["trainer.val_check_interval"] == 4
    assert chosen(800, 99, max_epochs=3)["trainer.val_check_interval"] == 13  # of 128


def test_the_recipe_asks_for_data():
    run("check", "--config=kg/auto.yaml").refused("--data.root")
