"""The generated graph of people."""

from collections import Counter

import pytest

from leyden.datamodules.kg import TripleData
from leyden.datamodules.samples import people
from tests.datamodules.kg.graphs import facts, mentions, notes

SPLITS = {"train": "train", "val": "valid", "test": "test"}


def all_facts():
    return [fact for split in SPLITS.values() for fact in people.generate()[split]]


def test_the_sample_follows_from_its_seed():
    assert people.generate.__wrapped__() == people.generate() != people.generate.__wrapped__(1)


def test_the_splits_are_disjoint_and_training_has_every_name():
    sample = people.generate()
    assert len(set(all_facts())) == len(all_facts()) == 1200 * 8 + 80 + 40 + 10
    assert len(sample["valid"]) == len(sample["test"]) == 300
    assert {x for fact in all_facts() for x in fact} == {x for row in sample["train"] for x in row}


@pytest.mark.parametrize(
    ("relation", "path"),
    [
        ("lives_in", ["works_for", "based_in"]),
        ("citizen_of", ["born_in", "located_in"]),
        ("speaks", ["born_in", "located_in", "official_language"]),
        ("supports", ["married_to", "supports"]),
    ],
)
def test_each_rule_holds_with_a_few_exceptions(relation, path):
    tail = {(h, r): t for h, r, t in all_facts()}
    right = 0
    for person in (f"person-{n}" for n in range(1200)):
        end = person
        for step in path:
            end = tail[end, step]
        right += end == tail[person, relation]
    assert 0.92 < right / 1200 < 0.99


def test_only_a_mentions_words_tell_where_a_person_studied():
    rows = people.generate()["mentions"]
    studied = {(h, t) for h, r, t in all_facts() if r == "studied_at"}
    telling = ("degree", "graduated", "student", "thesis")
    assert {(s, t) for s, text, t in rows if any(word in text for word in telling)} == studied
    assert set(Counter(source for source, _, _ in rows).values()) == {3}


def test_it_is_read_whole_and_with_no_note_but_on_its_linked_pairs():
    data, sample = TripleData(dataset="sample"), people.generate()
    for split, name in SPLITS.items():
        assert facts(data, split) == sorted(sample[name])
    assert mentions(data) == sample["mentions"]
    assert all("head" in note and "tail" in note for note in notes(data).splitlines())
