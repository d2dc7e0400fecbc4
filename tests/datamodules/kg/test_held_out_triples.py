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


def pairs(rows):
    return {frozenset(row[::2]) for row in rows}


@pytest.mark.parametrize(
    "twin", [("{t}", "r", "{h}"), ("{t}", "inverse", "{h}"), ("{h}", "alike", "{t}")], ids=str
)
def test_a_held_out_fact_takes_its_twin_with_it_where_most_have_one(twin):
    edges = [(f"a{a}", "r", f"b{b}") for a in range(20) for b in range(20)]
    twins = [[x.format(h=h, t=t) for x in twin] for n, (h, _, t) in enumerate(edges) if n % 5]
    data = lone(edges + twins)
    train, val, test = (facts(data, split) for split in ("train", "val", "test"))
    assert not (pairs(train) & pairs(val + test) or pairs(val) & pairs(test))
    assert {len(val), len(test)} <= {35, 36}
    assert data.score_notes("val") == data.score_notes("test") == {}


def test_a_pair_with_more_facts_than_are_wanted_is_still_held_out_whole():
    rows = [(f"a{a}", f"r{r}", f"b{b}") for a in range(4) for b in range(4) for r in range(5)]
    held = facts(lone(rows, max_held_out=2), "val")
    assert (len(held), len(pairs(held))) == (5, 1)


def test_a_pair_that_a_checkpoint_has_learnt_is_not_held_out_for_it():
    edges = [(f"a{a}", "r", f"b{b}") for a in range(20) for b in range(10)]
    learnt = lone(edges, val_fraction=0.3, test_fraction=0.3)
    vocabs, trained = learnt.vocabs, pairs(facts(learnt))
    data = lone([row[::-1] for row in edges], split_seed=1)
    data.vocabs = vocabs
    assert not pairs(facts(data, "val") + facts(data, "test")) & trained


def test_grouping_changes_nothing_where_each_pair_has_one_fact():
    edges = [(f"a{a}", "r", f"b{b}") for a in range(20) for b in range(10)]
    assert facts(lone(edges), "val") == facts(lone(edges, group_held_out=False), "val")


def test_without_grouping_the_split_is_that_of_format_1():
    data = lone(group_held_out=False, max_held_out=3)
    assert [facts(data, split) for split in ("val", "test")] == [
        [("n1", "r", "n8"), ("n15", "r", "n0"), ("n9", "r", "n6")],
        [("n15", "r", "n9"), ("n16", "r", "n8"), ("n9", "r", "n2")],
    ]
