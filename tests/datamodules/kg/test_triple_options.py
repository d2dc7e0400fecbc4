"""Options that are out of range, or that do not go together."""

import pytest

from leyden.datamodules.kg import TripleData
from tests.datamodules.kg.graphs import refused
from tests.harness import run

SENTENCES = {"sentences_file": "a", "sentence_vectors_file": "b"}


@pytest.mark.parametrize(
    ("option", "value", "others"),
    [
        ("batch_size", 0, {}),
        ("eval_batch_size", 0, {}),
        ("test_fraction", -0.1, {}),
        ("test_fraction", 1, {}),
        ("test_fraction", float("nan"), {}),
        ("val_fraction", -0.1, {}),
        ("replay", 1, {}),
        ("max_held_out", 0, {}),
        ("sentences_file", "a", {}),
        ("sentence_vectors_file", "b", {}),
        ("mentions_file", "c", SENTENCES),
        ("max_sentences_per_pair", 0, SENTENCES),
        ("max_sentences_per_pair", 1, {}),
    ],
)
def test_the_error_names_the_option(option, value, others):
    with refused(f"--data.{option}"):
        TripleData(**{option: value}, **others)


@pytest.mark.parametrize(
    "name", ["separator", "min_length", "max_length", "vocab_size", "min_count"]
)
def test_the_error_names_the_setting_of_mentions(name):
    with refused(f"--data.mentions.{name}"):
        TripleData(mentions={name: "" if name == "separator" else 0})


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("mentions.min_count=0", ["--data.mentions.min_count must be at least 1"]),
        ("separator=pipe", ["separator", "semicolon"]),
        ("columns=hrr", ["columns", "hrt"]),
        ("unseen=skip", ["unseen", "drop"]),
        ("dataset=fb15k", ["dataset", "fb15k-237"]),
    ],
)
def test_the_command_line_says_what_is_valid(option, words):
    run("check", "--config=kg.yaml", f"--data.{option}").refused(*words)
