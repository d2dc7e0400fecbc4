"""Tables with a column of true and false, or of weights, or with no relation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.kg import TripleData
from tests.datamodules.kg.graphs import FACTS, facts, graph, notes, refused, table, write

PAIRS = [(f"n{n}", f"n{(n * n + 1) % 23}") for n in range(23)]
ROWS = [(a, "knows", b) for a, b in PAIRS]
EDGES = sorted((a, "linked_to", b) for a, b in PAIRS)
HEADER = ("head", "relation", "tail")
MARKS = [("1", "-1"), ("1", "0"), ("True", "FALSE"), ("yes", "no"), ("1.0", "0.0")]


def marked(rows, marks=("1", "0")):
    return [(*row, marks[at % 2]) for at, row in enumerate(rows)]


@given(
    st.lists(st.booleans(), min_size=len(ROWS), max_size=len(ROWS)).filter(any),
    st.sampled_from(MARKS),
    st.sampled_from([None, "label", "Is True", "y", "target"]),
    st.sampled_from("\t,;"),
)
def test_only_true_rows_are_facts(truths, marks, name, separator):
    rows = [(*row, marks[not true]) for row, true in zip(ROWS, truths, strict=True)]
    data = graph(table([(*HEADER, name)] * bool(name) + rows, separator))
    true = [row for row, true in zip(ROWS, truths, strict=True) if true]
    assert facts(data) == sorted(true)
    assert set(data.splits.entities) == {name for row in true for name in row[::2]}
    assert data.splits.files["train"].skipped.get("false", 0) == len(ROWS) - len(true)


def test_held_out_files_may_be_labelled_when_the_training_file_is_not():
    data = graph(ROWS, marked(FACTS))
    assert facts(data, "val") == sorted(FACTS[::2])
    assert "valid.txt: 2 false." in notes(data)


def test_a_column_that_may_be_a_label_is_settled_by_an_option():
    rows = [(*HEADER, "checked"), *marked(ROWS)]
    with refused("train.txt, line 1", "'checked'", "--data.label_column"):
        facts(graph(rows))
    assert facts(graph(rows, label_column="checked")) == sorted(ROWS[::2])
    assert facts(graph(rows, label_column="none")) == sorted(ROWS)


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ([*marked(ROWS), ("a", "knows", "b", "maybe")], 25),
        ([*marked(ROWS), ("a", "knows", "b")], 25),
        (marked(ROWS, ("wahr", "falsch")), 2),
    ],
)
def test_a_label_that_says_neither_is_refused(rows, line):
    with refused(f"train.txt, line {line}", "neither true nor false"):
        facts(graph([(*HEADER, "label"), *rows]))


def test_a_label_after_two_ends_is_a_relation_unless_it_is_true_and_false():
    header = ("source", "target", "label")
    assert facts(graph([header, *marked(PAIRS)])) == sorted(
        (a, "linked_to", b) for a, b in PAIRS[::2]
    )
    assert graph([header, *marked(PAIRS, ("likes", "hates"))]).splits.relations == [
        "likes",
        "hates",
    ]


@given(
    st.lists(st.floats(-9, 9) | st.integers(2, 9), min_size=23, max_size=23),
    st.sampled_from(["source target weight", "From To Score", "node1 node2 edge_weight"]),
    st.sampled_from("\t,;"),
)
def test_weights_are_never_entities(weights, header, separator):
    rows = [(*pair, str(x)) for pair, x in zip(PAIRS, [0.5, *weights[1:]], strict=True)]
    data = graph(table([header.split(), *rows], separator))
    assert facts(data) == EDGES
    assert f"train.txt: {header.split()[2]!r}." in notes(data)


@pytest.mark.parametrize("separator", ["\t", ",", ", "])
def test_two_columns_are_an_edge_list(separator):
    assert facts(graph(table([("source", "target"), *PAIRS], separator))) == EDGES
    with refused("train.txt, line 1", "--data.columns ht"):
        facts(graph(table(PAIRS, separator)))
    assert facts(graph(table(PAIRS, separator), columns="ht")) == EDGES


@pytest.mark.parametrize("weight", ["0.{}", "{}000", "1"])
@pytest.mark.parametrize("prefix", ["n", ""])
def test_weights_with_no_header_are_settled_by_an_option(weight, prefix):
    pairs = [[prefix + name[1:] for name in pair] for pair in PAIRS]
    rows = [(*pair, weight.format(n)) for n, pair in enumerate(pairs)]
    with refused("train.txt, line 1", "--data.columns htw"):
        facts(graph(rows))
    assert facts(graph(rows, columns="htw")) == sorted((a, "linked_to", b) for a, b in pairs)
    assert facts(graph(rows, columns="hrt", header=False)) == sorted(rows)


def test_an_edge_list_with_few_targets_is_told_from_a_few_numeric_attributes():
    with refused("train.txt, line 1", "--data.columns htw"):
        facts(graph([(f"n{n}", f"n{n % 3}", f"0.{n}") for n in range(20)]))
    attributes = [(f"n{n}", ("age", "height")[n % 2], f"0.{n}") for n in range(20)]
    assert facts(graph(attributes)) == sorted(attributes)


def test_triples_of_numbers_are_no_edge_list():
    rows = [(str(n), str(n % 9), str(first + n * 7 % 60)) for n in range(60) for first in (0, 99)]
    for part in (rows[::2], rows[1::2]):
        assert facts(graph(part)) == sorted(part)


def test_files_of_false_triples_are_never_a_split():
    write("data/false_triples.txt", FACTS)
    write("data/test_negatives.txt", [("a", "r", "z")])
    with refused("data has no train.txt"):
        facts(TripleData(root="data"))
    write("data/graph.txt", [(a, "r", b) for a in "abcdef" for b in "abcdef"])
    data = TripleData(root="data")
    assert data.splits.relations == ["r"]
    assert "go unused: false_triples.txt." in notes(data)
