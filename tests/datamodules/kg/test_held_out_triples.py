"""Taking validation and test triples from a training file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.kg import TripleData
from tests.datamodules.kg.graphs import facts, refused, write

GRID = sorted((f"n{a}", "r", f"n{b}") for a in range(20) for b in range(10))
ENTITIES = st.integers(0, 14).map("n{}".format)
TRIPLES = st.tuples(ENTITIES, st.integers(0, 5).map("r{}".format), ENTITIES)


def lone(rows=GRID, **options):
    return TripleData(root=write("graph.txt", rows), **options)


def names(rows):
    return {x for row in rows for x in row[::2]}, {row[1] for row in rows}


@given(st.lists(TRIPLES, max_size=30), st.integers(0, 99), st.floats(0.01, 0.99))
def test_every_entity_and_relation_stays_in_training(rows, seed, fraction):
    rows = GRID[:4] + GRID[10:14] + rows  # more triples than names, so that two can be spared
    data = lone(rows, split_seed=seed, val_fraction=fraction, test_fraction=fraction, header=False)
    train, val, test = (facts(data, split) for split in ("train", "val", "test"))
    assert val and test
    assert sorted(train + val + test) == sorted(set(rows))
    assert names(train) == names(rows)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, {"train": 180, "val": 10, "test": 10}),
        ({"val_fraction": 0.1, "test_fraction": 0.2}, {"train": 140, "val": 20, "test": 40}),
        ({"max_held_out": 3}, {"train": 194, "val": 3, "test": 3}),
        ({"test_fraction": 0}, {"train": 190, "val": 10}),
        ({"test_file": "graph.txt"}, {"train": 190, "val": 10, "test": 200}),
        ({"val_file": "graph.txt"}, {"train": 200, "val": 200}),
    ],
)
def test_the_options_set_the_sizes(options, sizes):
    assert {split: len(x) for split, x in lone(**options).splits.triples.items()} == sizes


def test_the_split_follows_its_own_seed_and_not_the_runs(monkeypatch):
    first = facts(lone(), "test")
    monkeypatch.setenv("PL_GLOBAL_SEED", "7")
    assert facts(lone(), "test") == first != facts(lone(split_seed=1), "test")


def test_a_graph_with_nothing_to_spare_is_refused():
    with refused("graph.txt has too few triples", "--data.val_file"):
        facts(lone([("hub", "r", f"leaf{n}") for n in range(9)]))
