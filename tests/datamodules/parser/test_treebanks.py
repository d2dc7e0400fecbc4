import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.parser import TreebankData, inputs
from leyden.datamodules.parser.batching import SentenceBatches
from leyden.errors import UserError
from leyden.tasks.parser.conllu import Sentence
from tests.models.parser.parsers import block, write_treebank

PLAIN = block("a b", [2, 0])
CROSSED = block("a b c", [3, 0, 2])


def own(train, **options):
    Path("train.conllu").write_text(train, encoding="utf-8")
    Path("dev.conllu").write_text(block("x", [0]), encoding="utf-8")
    return TreebankData(root=Path(), **options)


def test_lexicons_go_by_falling_count_then_string_order_with_digits_as_nines():
    vocabs = own(block(["b", "a", "12", "34", "New York", "e\u0301", "é"], [0, *[1] * 6])).vocabs
    assert vocabs["words"].split("\n") == ["99", "é", "New York", "a", "b"]
    assert vocabs["words/counts"].tolist() == [2, 2, 1, 1, 1]
    assert (vocabs["labels"], vocabs["root_labels"]) == ("dep\nroot", "root")


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.rstrip().encode(),
        lambda text: ("\n" + text.replace("\n\n", "\n \n\n") + "# the end\n").encode(),
    ],
)
def test_an_ordinary_file_is_as_a_clean_one(encode):
    clean = own(PLAIN + CROSSED).derivations()
    Path("train.conllu").write_bytes(encode(PLAIN + CROSSED))
    found = TreebankData(root=Path()).derivations()
    assert (found.forms, list(found.actions)) == (clean.forms, list(clean.actions))


def test_a_gzipped_file_is_as_a_clean_one():
    clean = own(PLAIN + CROSSED).derivations()
    Path("packed").mkdir()
    Path("packed/train.conllu.gz").write_bytes(gzip.compress((PLAIN + CROSSED).encode()))
    found = TreebankData(train_file=Path("packed/train.conllu.gz"), val_file=Path("train.conllu"))
    assert found.derivations().forms == clean.forms


@pytest.mark.parametrize(("how", "steps"), [("swap", [4, 8]), ("lift", [4, 6]), ("skip", [4])])
def test_crossing_trees_are_swapped_lifted_or_skipped_in_training_alone(how, steps):
    data = own(PLAIN + CROSSED, nonprojective=how, test_file=Path("test.txt"))
    Path("test.txt").write_text(CROSSED)
    assert list(data.derivations().steps) == steps
    assert data.evaluation_sets("test")[0].batches[0][0].gold[0].heads() == [3, 0, 2]


def test_sentences_that_are_no_trees_are_reported_one_by_one_and_left_out():
    cycle = block("a b c", [0, 3, 2], comments=["# sent_id = s2"])
    data = own(PLAIN + cycle + block("a b", [0, 0]))
    assert data.check().problems == [
        "train.conllu, line 4 (s2) has a cycle; it is left out of training.",
        "train.conllu, line 9 has several roots; it is left out of training.",
    ]
    assert list(data.derivations().lengths) == [2]


@pytest.mark.parametrize(
    ("train", "options", "message"),
    [
        (block("a b", ["_", "_"]), {}, "No sentence of train.conllu has a tree"),
        ("# nothing\n", {}, "train.conllu holds no sentences"),
        ("Plain text.\n", {}, "train.conllu, line 1: expected 10 columns"),
        (PLAIN.replace("X", ""), {}, "line 1: the UPOS column is empty"),
        (CROSSED, {"max_sentence_length": 2}, "3 words, over .* --data.max_sentence_length"),
        (CROSSED, {"nonprojective": "skip"}, "No sentence .* is left to train on"),
    ],
)
def test_what_cannot_be_trained_on_is_refused(train, options, message):
    with pytest.raises(UserError, match=message):
        own(train, **options).derivations()


def test_files_are_found_by_the_last_split_in_their_names():
    names = ["mytrainset.conll.gz", "train-latest_validated.conllu", "medieval-val.conllu"]
    for name in [*names, "._train.conllu", "notes.conllu"]:
        Path(name).write_text(PLAIN)
    Path(names[0]).write_bytes(gzip.compress(PLAIN.encode()))
    data = TreebankData(root=Path())
    assert [path.name for path in data.locations.find("train")] == names[:2]
    assert sorted(data.checksums()) == ["train", "train.1", "val"]
    assert "notes.conllu goes unused: its name has no train, dev or test." in data.check().problems
    with pytest.raises(UserError, match=r"no \*test\*.conllu"):
        data.evaluation_sets("test")


def test_without_a_dev_file_training_sentences_are_held_out_and_never_test_ones():
    data = TreebankData(root=write_treebank("data", {"train": 40, "test": 5}))
    train, val = ({x.first_line for x in data.split(name).sentences} for name in ("train", "val"))
    assert (len(train), len(val), train & val) == (38, 2, set())
    assert data.split("val").name == data.split("train").name


def test_copies_of_a_sentence_are_held_out_together_but_not_in_stored_runs():
    texts = [f"{word} {'x' * number}" for number in range(1, 21) for word in ("Go", "go", "go")]
    Path("all.conllu").write_text("".join(block(text, [0, 1]) for text in texts))
    data = TreebankData(root=Path("all.conllu"), val_fraction=0.2)
    assert len(data.split("val").sentences) == 12
    assert not set(data.split("val").texts) & set(data.split("train").texts)
    assert data.score_notes("val") == {}
    stored = TreebankData(root=Path("all.conllu"), val_fraction=0.2, group_held_out=False)
    assert [x.first_line // 3 for x in stored.split("val").sentences] == list(stored.held_out(60))


def test_overlap_between_given_splits_is_counted_where_training_data_is_at_hand():
    Path("test.conllu").write_text(PLAIN + block("x", [0]) + CROSSED)
    data, note = own(PLAIN), "1 of 3 test sentences are also in "
    assert data.score_notes("test") == {"overlap": f"{note}training; {note}validation"}
    assert f"{note}training." in data.check().problems
    assert TreebankData(test_file=Path("test.conllu")).score_notes("test") == {}


def test_conllu_plus_is_found_in_a_folder_and_is_as_the_plain_file():
    clean = own(PLAIN + CROSSED).derivations()
    rows = [line.split("\t") for line in (PLAIN + CROSSED).split("\n")]
    lines = ["\t".join([x[7], "*", x[1], x[6], x[3]]) if x[1:] else "" for x in rows]
    header = "# global.columns = DEPREL MY:MWE FORM HEAD UPOS"
    Path("train.conllup").write_text("\n".join([header, *lines]))
    problems = TreebankData(root=Path()).check().problems
    assert problems == ["train.conllup goes unused: train.conllu is read instead."]
    Path("train.conllu").unlink()
    found = TreebankData(root=Path()).derivations()
    assert (found.forms, found.analyses) == (clean.forms, clean.analyses)
    assert list(found.actions) == list(clean.actions)


def test_a_checkpoints_labels_are_kept_and_new_subtypes_fall_back():
    vocabs = own(PLAIN).vocabs
    data = own(block("a b", [2, 0], ["dep:new", "root"]) + block("a b", [2, 0], ["obj", "root"]))
    data.vocabs = vocabs
    assert list(data.derivations().actions) == [0, 0, 1, 4]
    assert "line 4 has a label new to the checkpoint" in data.check().problems[0]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=40), st.integers(1, 60))
def test_an_epoch_has_each_sentence_once_within_the_budget(lengths, budget):
    lengths = np.array(lengths)
    batches = SentenceBatches(lengths, budget, seed=0)
    for epoch in (1, 0):
        found = [batches[epoch * batches.per_epoch + n].sentences for n in range(batches.per_epoch)]
        assert sorted(np.concatenate(found)) == list(range(len(lengths)))
        assert all(len(x) == 1 or len(x) * lengths[x].max() <= budget for x in found)


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("#tag  one\n\n1\tDogs bark.", "auto", ["#tag  one", "1\tDogs bark."]),
        ("do n't\t1\xa0000", "tokens", [["do", "n't", "1\xa0000"]]),
        ("\n# c\n" + PLAIN + PLAIN, "auto", [2, 2]),
        ("1\ta\t_", "text", ["1\ta\t_"]),
        ("", "auto", []),
        ("A dog that\nsings.\n\nNo", "auto", ["A dog that\nsings.", "No"]),
        ("A dog that\nsings.", "lines", ["A dog that", "sings."]),
    ],
)
def test_prediction_input_is_told_apart(text, kind, expected):
    found = inputs.read(iter(text.split("\n")), "f", kind)
    assert [
        len(x) if isinstance(x, Sentence) else getattr(x, "tokens", x) for x in found
    ] == expected


@pytest.mark.parametrize(
    ("text", "name"),
    [(PLAIN.replace("\t", "  "), "f"), ("# sent_id = 1\n1\tDogs", "f"), ("ID;FORM", "f.conllu")],
)
def test_damaged_conllu_is_refused_and_not_parsed_as_prose(text, name):
    with pytest.raises(UserError, match=r"line \d: expected 10 columns.*--data.input_format"):
        list(inputs.read(iter(text.split("\n")), name, "auto"))
