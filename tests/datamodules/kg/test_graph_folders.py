"""Finding a graph's files."""

import gzip

import pytest

from leyden.datamodules.kg import TripleData
from tests.datamodules.kg.graphs import FACTS, facts, mentions, refused, table, write

VAL, TEST = [("Bob", "knows", "Ann")], [("Zoë", "lives in", "Köln")]
FULL = sorted((a, "r", b) for a in "abcdef" for b in "abcdef")


def everything(data):
    return sorted(fact for split in data.splits.triples for fact in facts(data, split))


@pytest.mark.parametrize(
    "names",
    [
        ("train.txt", "valid.txt", "test.txt"),
        ("train.tsv", "val.tsv", "test.tsv"),
        ("train.csv", "dev.csv", "test.csv"),
        ("train.txt.gz", "valid.csv.gz", "test.tsv.gz"),
        ("training.txt", "validation.txt", "testing.txt"),
        ("Train.TXT", "DEV.CSV", "Test.tsv"),
    ],
)
@pytest.mark.parametrize("grouped", [True, False])
def test_splits_are_found_by_name(names, grouped):
    for name, rows in zip(names, (FACTS, VAL, TEST), strict=True):
        text = table(rows, "," if "csv" in name.lower() else "\t").encode()
        write(f"data/{name}", gzip.compress(text) if name.endswith("gz") else text)
    for stray in ("._train.txt", "train.txt.bak", "entity2id.txt"):
        write(f"data/{stray}", b"\0")
    data = TripleData(root="data", dataset="sample", group_held_out=grouped)
    assert [facts(data, split) for split in ("train", "val", "test")] == [sorted(FACTS), VAL, TEST]
    assert set(data.vocabs) == {"entities", "relations", "triples"}


def test_long_names_can_be_passed_over():
    write("data/train.txt", table(FACTS, "\t").encode())
    write("data/validation.txt", table(VAL, "\t").encode())
    assert TripleData(root="data", long_split_names=False).locations.find("val") is None


def test_names_and_mentions_are_found_beside_the_triples():
    write("data/graph.tsv", FULL)
    write("data/entity_names.csv", 'b,"Bee, the"\n')
    write("data/mentions.tsv", [("a", "is next to", "b")])
    data = TripleData(root="data")
    assert data.vocabs["names"].split("\n") == ["", "Bee, the", "", "", "", ""]
    assert mentions(data) == [("a", "is next to", "b")]


@pytest.mark.parametrize("given", [{"root": "data"}, {"root": "data/graph.csv"}, {}])
def test_a_lone_file_is_split_in_three(given):
    path = write("data/graph.csv", table(FULL, ","))
    for stray in ("README.txt", "LICENSE.txt"):
        write(f"data/{stray}", "Some words.\n")
    data = TripleData(dataset="sample", **given or {"train_file": path})
    assert {split: len(x) for split, x in data.splits.triples.items()} == {
        "train": 32,
        "val": 2,
        "test": 2,
    }
    assert everything(data) == FULL


def test_a_file_named_for_another_use_is_never_the_lone_file():
    held = write("data/held.tsv", FULL[:3])
    with refused("data has no train.txt"):
        facts(TripleData(root="data", test_file=held))
    write("data/graph.tsv", FULL[3:])
    assert everything(TripleData(root="data", test_file=held.resolve())) == FULL


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["train.txt", "train.csv"], ["train.csv and train.txt", "--data.train_file"]),
        (["train.txt", "valid.txt", "dev.txt"], ["dev.txt and valid.txt", "--data.val_file"]),
        (["one.txt", "two.txt"], ["data has no train.txt", "--data.train_file"]),
        (["graph.txt", "test.txt"], ["data has no train.txt", "--data.train_file"]),
        ([], ["--data.root data does not exist"]),
    ],
)
def test_an_ambiguous_folder_is_refused(names, words):
    for name in names:
        write(f"data/{name}", FULL)
    with refused(*words):
        facts(TripleData(root="data"))


def test_a_named_file_settles_it():
    write("data/train.txt", FACTS)
    write("data/valid.txt", TEST)
    assert facts(TripleData(root="data", val_file=write("data/dev.txt", VAL)), "val") == VAL


def test_a_missing_split_is_refused_with_where_it_could_go():
    write("data/train.txt", FULL)
    write("data/valid.txt", FULL)
    with refused("data has no test.txt", "--data.test_file"):
        TripleData(root="data").evaluation_sets("test")
    with refused("No test triples are held out of data/train.txt", "--data.test_file"):
        TripleData(root="data/train.txt", test_fraction=0).evaluation_sets("test")
    with refused("no train triples", "--data.root"):
        facts(TripleData())


def test_a_checkpoint_needs_the_training_file_only_to_train():
    val = write("valid.txt", VAL)
    data = TripleData(train_file="mistyped.txt", val_file=val)
    data.vocabs = TripleData(train_file=write("train.txt", FACTS), val_file=val).vocabs
    assert data.evaluation_sets("val")[0].batches[0].target.tolist() == [3, 1]
    with refused("--data.train_file mistyped.txt", "check the path"):
        data.train_batches(0)
