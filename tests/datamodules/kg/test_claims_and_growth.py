"""False facts, training on every fact, replaying old facts, and hubs."""

import pytest
import torch

from leyden.datamodules.kg import TripleData, batching
from leyden.datamodules.kg.batching import RankingBatches, TrainingQueries
from tests.datamodules.kg.graphs import SAVED, facts, notes, refused, table, write

ROWS = [(f"p{n}", "lives in", f"c{n % 7}") for n in range(60)]
ROWS += [(f"p{n}", "knows", f"p{(n * 7 + 1) % 60}") for n in range(60)]
ROWS += [(f"p{n}", "knows", f"p{(n * 11 + 3) % 60}") for n in range(60)]
ROWS = sorted(set(ROWS))
FALSE = [("p1", "lives in", "c2"), ("p2", "lives in", "Köln")]


def claims(data, split):
    """Return the split's true facts and its false ones, by name."""
    rows = torch.cat([x.claims for x in data.evaluation_sets(split)[0].batches])
    assert sorted(rows[:, 4].tolist()) == list(range(len(rows)))
    entities, relations = data.splits.entities, data.splits.relations
    named = [
        ((entities[h], relations[r], entities[t]), label) for h, r, t, label, _ in rows.tolist()
    ]
    return [sorted(fact for fact, label in named if label == wanted) for wanted in (1, 0)]


def test_generated_false_facts_are_false_and_of_a_plausible_kind():
    data = TripleData(root=write("facts.tsv", ROWS), val_fraction=0.2, eval_batch_size=9)
    true, false = claims(data, "val")
    assert true == facts(data, "val")
    assert len(false) == len(true)
    assert not set(false) & set(ROWS)
    assert all(h[0] + t[0] == {"knows": "pp", "lives in": "pc"}[r] for h, r, t in false)
    assert all(x.claims is None for x in data.evaluation_sets("test")[0].batches)


@pytest.mark.parametrize("saved", ["utf-16", "commas", "blank rows"])
def test_false_facts_are_read_beside_a_split_and_never_trained_on(saved):
    write("data/train.txt", ROWS[2:])
    write("data/valid.txt", ROWS[:2])
    write("data/valid_negatives.txt", SAVED[saved](table([*FALSE, ROWS[9]])))
    data = TripleData(root="data")
    assert claims(data, "val") == [ROWS[:2], FALSE]
    assert "Köln" not in data.vocabs["entities"]
    assert "1 triples of data/valid_negatives.txt are also given as facts" in notes(data)


def test_a_folders_false_facts_do_not_go_with_another_test_file():
    write("data/train.txt", ROWS[2:])
    write("data/test_negatives.txt", FALSE)
    data = TripleData(root="data", test_file=write("other.txt", ROWS[:2]))
    assert not data.evaluation_sets("test")[0].batches[0].has_false_facts


def test_fractions_of_zero_train_on_every_split_of_the_folder_but_not_on_a_named_file():
    for name, rows in {
        "train": ROWS[4:],
        "valid": [*ROWS[:2], FALSE[1]],
        "test": ROWS[2:4],
    }.items():
        write(f"data/{name}.txt", rows)
    data = TripleData(root="data", val_fraction=0, test_fraction=0)
    assert facts(data) == sorted([*ROWS, FALSE[1]])
    assert len(data.training_facts()) == len(ROWS) + 1
    with refused("--data.val_file"):
        data.evaluation_sets("val")
    data = TripleData(root="data", val_fraction=0, test_fraction=0, test_file="data/test.txt")
    assert not set(facts(data)) & set(facts(data, "test"))


def test_leaving_out_validation_does_not_move_the_test_split():
    path = write("facts.tsv", ROWS)
    without = TripleData(root=path, val_fraction=0)
    assert list(without.splits.triples) == ["train", "test"]
    assert facts(without, "test") == facts(TripleData(root=path), "test")


def test_growing_keeps_the_old_numbers_and_names_and_adds_only_trainings():
    write("old/train.tsv", ROWS)
    write("old/entity_names.tsv", [("p1", "Ada")])
    write("new/train.tsv", [("q", "likes", "p1"), ("p2", "likes", "q")])
    write("new/valid.tsv", [("unseen", "likes", "q")])
    write("new/entity_names.tsv", [("q", "Quill")])
    old = TripleData(root="old").vocabs
    grown = TripleData(root="new").grown_vocabs(old)
    added = {"entities": "q", "relations": "likes", "names": "Quill"}
    assert all(grown[key] == f"{old[key]}\n{name}" for key, name in added.items())


@pytest.mark.parametrize(
    ("new", "old", "share"), [(40, 400, 0.5), (1, 400, 14 / 16), (90, 10, 0.1)]
)
def test_old_facts_take_their_share_of_each_pass(new, old, share):
    rows = torch.arange(new + old)[:, None].expand(-1, 3)
    batches = TrainingQueries(rows[:new], 16, 0, rows[new:], 0.5)
    sources = torch.cat([batches[x].source for x in range(batches.per_epoch)])
    assert float((sources >= new).float().mean()) == pytest.approx(share)
    assert sources[sources < new].bincount().tolist() == [2] * new


def test_queries_about_a_hub_are_ranked_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(batching, "_MOST_ANSWERS", 2500)
    hub = torch.stack([torch.arange(1, 1001), *torch.zeros(2, 1000, dtype=torch.long)], 1)
    batches = RankingBatches(hub[:20], [hub], 1001, 256, "")
    assert max(len(each.known_entity) for each in batches) <= 2500
    assert sorted(torch.cat([each.place for each in batches]).tolist()) == list(range(40))
    assert sum(len(each.known_entity) for each in batches) == 20 * 1000 + 20
