"""The queries to train on and to rank."""

import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.kg import TripleData
from tests.datamodules.kg.graphs import FACTS, graph, refused, write


def splits_of(entities, relations):
    entity = st.integers(0, entities).map("n{}".format)
    triple = st.tuples(entity, st.integers(0, relations).map("r{}".format), entity)
    return st.lists(triple, min_size=1, max_size=12)


def queries(rows):
    return [q for h, r, t in set(rows) for q in ((h, r, "tail", t), (t, r, "head", h))]


def named(data, batch):
    entities, relations = data.splits.entities, data.splits.relations
    return [
        (entities[s], relations[r // 2], ("tail", "head")[r % 2], entities[t])
        for s, r, t in torch.stack(batch[:3], 1).tolist()
    ]


def test_an_epoch_holds_both_queries_of_each_triple_once():
    data = graph(FACTS * 2, batch_size=3)
    stream = data.train_batches(0)
    assert stream.per_epoch == 3
    first, second = (
        [q for n in ns for q in named(data, stream[n])] for ns in ((0, 1, 2), (3, 4, 5))
    )
    assert sorted(first) == sorted(second) == sorted(queries(FACTS))
    assert first != second
    assert named(data, pickle.loads(pickle.dumps(stream))[1]) == first[3:6]


@given(
    splits_of(4, 1),
    splits_of(5, 2),
    splits_of(6, 2),
    st.sampled_from(["val", "test"]),
    st.sampled_from(["keep", "drop"]),
    st.integers(1, 9),
)
def test_known_answers_are_those_of_all_three_splits(train, val, test, split, unseen, size):
    data = graph(train, val, test, unseen=unseen, eval_batch_size=size, header=False)
    scored, true = {"val": val, "test": test}[split], train + val + test
    if unseen == "drop":
        seen = {name for row in train for name in row}
        scored, true = ([row for row in rows if seen >= set(row)] for rows in (scored, true))
    if not scored:
        with refused(f"No {split} triple is left", "dropped"):
            data.evaluation_sets(split)
        return
    [(batches, _)] = data.evaluation_sets(split)
    asked = []
    for batch in batches:
        assert 1 <= len(batch.source) <= size
        assert batch.entities == len({name for row in true for name in row[::2]})
        for row, query in enumerate(named(data, batch)):
            known = [data.splits.entities[x] for x in batch.known_entity[batch.known_row == row]]
            assert sorted(known) == sorted(q[3] for q in queries(true) if q[:3] == query[:3])
            asked.append(query)
    assert sorted(asked) == sorted(queries(scored))
    assert sorted(x for batch in batches for x in batch.place.tolist()) == list(range(len(asked)))


@pytest.mark.parametrize(
    ("options", "policy", "count"), [({}, "kept", 6), ({"unseen": "drop"}, "dropped", 2)]
)
def test_unseen_names_are_kept_by_default_and_counted(options, policy, count):
    val = [("Bob", "knows", "Ann"), ("Bob", "knows", "Eve"), ("Bob", "likes", "Ann")]
    data = graph(FACTS, val, **options)
    [([batch], empty)] = data.evaluation_sets("val")
    assert len(batch.source) == count
    assert batch.note.startswith(f"2 of 3 triples have a name unseen in training; {policy}")
    assert (data.vocabs["entities"], data.vocabs["relations"]) == (
        "Zoë\nBob\nKöln\nAnn",
        "knows\nlives in",
    )
    assert (len(empty.source), len(empty.known_row), empty.note) == (0, 0, batch.note)


def test_a_checkpoints_numbers_and_graph_serve_a_lone_test_file():
    data = TripleData(test_file=write("other.txt", [("Eve", "lives in", "Köln")]))
    data.vocabs = graph().vocabs
    [([batch], _)] = data.evaluation_sets("test")
    bob, cologne, ann, eve = 1, 2, 3, 4
    assert torch.stack(batch[:3], 1).tolist() == [[eve, 2, cologne], [cologne, 3, eve]]
    assert batch.known_row.tolist() == [0, 1, 1, 1]
    assert batch.known_entity.tolist() == [cologne, bob, ann, eve]


def test_fine_tuning_skips_the_triples_that_a_checkpoint_has_no_names_for():
    vocabs = graph().vocabs
    data = graph([("Eve", "knows", "Ann"), ("Bob", "knows", "Ann")])
    data.vocabs = vocabs
    assert data.training_facts().tolist() == [[1, 0, 3]]
    assert any("1 training triples are skipped" in note for note in data.check().problems)
    data = graph([("Eve", "knows", "Ann")])
    data.vocabs = vocabs
    with refused("Every training triple has a name that the checkpoint lacks"):
        data.train_batches(0)
