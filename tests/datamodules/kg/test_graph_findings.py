"""What `check` and the start of a run say about a graph."""

import hashlib
import logging
from pathlib import Path

import pytest

from leyden import UserError
from leyden.datamodules.kg import TripleData
from tests.datamodules.kg.graphs import FACTS, graph, notes, write
from tests.harness import run

VAL = [("Bob", "knows", "Ann")]
FULL = [(a, "r", b) for a in "abcdefghij" for b in "abcdefghij"]


def test_check_prints_the_sizes_and_the_notes():
    write("data/train.txt", FACTS + FACTS[:1])
    write("data/valid.txt", VAL)
    write("data/test.txt", [*FACTS[:2], ("Eve", "knows", "Bob")])
    write("data/mentions.txt", [("Ann", "has met with", "Bob"), ("Ann", "met", "Bob")])
    checked = run("check", "--config=kg.yaml", "--data.root=data").succeeded()
    assert "Rows skipped" not in checked.err  # or a terminal would show it twice
    out = checked.out.replace(f"{Path.cwd()}/", "")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert lines[0] == "split triples entities relations with unseen names"
    assert lines[2:6] == ["train 4 4 2 0", "val 1 2 1 0", "test 3 4 2 1", "mentions 1 2"]
    assert [line for line in lines if line.startswith("Note")] == [
        "Note: Rows skipped in data/train.txt: 1 duplicate.",
        "Note: 2 of the test triples are also in training.",
        "Note: Rows skipped in data/mentions.txt: 1 short.",
    ]


def test_a_damaged_test_file_stops_a_run_before_it_trains():
    write("data/train.txt", FULL)
    write("data/test.txt", "a\tr\tb\na\tr\n")
    run("fit", "--config=kg.yaml", "--data.root=data").refused("data/test.txt, line 2")
    assert not Path("runs").exists()


def test_a_clean_graph_has_no_notes():
    assert notes(graph(FACTS, VAL)) == ""


def test_a_run_logs_the_notes_once(caplog, monkeypatch):
    logger = logging.getLogger("leyden.datamodules.kg.module")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    data = TripleData(root=write("graph.txt", FULL))
    with caplog.at_level(logging.INFO, logger.name):
        data.setup("fit")
        data.setup("test")
    assert caplog.messages == [
        f"There is no {split} file, so 5 triples are held out for it."
        for split in ("validation", "test")
    ]


@pytest.mark.parametrize(
    ("train", "words"),
    [
        ([*FACTS, ("Ann ", "knows", "Bob")], "start or end with a space: 1, such as 'Ann '"),
        ([*FACTS, ("Zoe\u0308", "knows", "Bob")], r"1, such as 'Zo\xeb' and 'Zoe\u0308'"),
        ([*FACTS, ("Bob", "lives\xa0in", "Ann")], r"1, such as 'lives in' and 'lives\xa0in'"),
        ([*FACTS, ("Bob", "KNOWS", "Zoë")], "1, such as 'knows' and 'KNOWS'"),
        ([[f'"{x}"' for x in fact] for fact in FACTS], '"Zoë" keep their quotation marks'),
        ([(f"n{n}", f"m{n}", "r") for n in range(30)], "--data.columns"),
        ([(h, t, r) for h, r, t in FACTS], "1 of the 1 validation triples have a name unseen"),
    ],
)
def test_likely_slips_are_pointed_out(train, words):
    assert words in notes(graph(train, VAL))


def test_test_triples_that_a_checkpoint_has_learnt_are_counted():
    data = TripleData(test_file=write("other.txt", FACTS[:3] + VAL))
    data.vocabs = graph().vocabs
    assert notes(data) == "3 of the test triples are also in training."


def test_what_a_checkpoint_has_learnt_is_never_held_out_for_it():
    learnt = TripleData(root=write("graph.txt", FULL))
    data = TripleData(root="graph.txt", split_seed=1)
    data.vocabs = learnt.vocabs
    with pytest.raises(UserError, match="has trained on all that would be held out"):
        data.check()


def test_checksums_cover_the_triples_and_the_mentions():
    paths = write("graph.txt", FULL), write("texts.txt", [("a", "is next to", "b")])
    triples, texts = (hashlib.sha256(path.read_bytes()).hexdigest() for path in paths)
    assert TripleData(root=paths[0], mentions_file=paths[1]).checksums() == {
        "train": triples,
        "test, held out of train": triples,
        "mentions": texts,
    }


def test_what_training_gives_away_is_counted_beside_the_scores():
    mirrors = [("Bob", "knows", "Zoë"), ("Köln", "home of", "Bob")]
    data = graph(FACTS, VAL, [FACTS[0], *mirrors, ("Ann", "likes", "Zoë"), *VAL])
    assert data.score_notes("val") == {}
    (said,) = data.score_notes("test").values()
    assert said.startswith("of 5 triples, 1 are also in training; 2 have a mirror in training")
    assert "; 1 join the same head and tail" in said
    assert "2 of the test triples have a mirror in training" in notes(data)
