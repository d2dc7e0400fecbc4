"""Every kind of text file of a graph, as different programs save it."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from leyden.datamodules.kg import TripleData
from tests.datamodules.kg import graphs
from tests.datamodules.kg.graphs import FACTS, SAVED, refused, table, write

ROWS = {
    "train": sorted(FACTS),
    "names": [("Ann", "Ann Lee"), ("Bob", "Robert"), ("Zoë", "Zoë Adler")],
    "mentions": [("Ann", "has met with", "Bob"), ("Bob", "left the café in", "Köln")],
    "sentences": [("s0", "Ann", "Bob"), ("s1", "Bob", "Köln")],
}
pytestmark = pytest.mark.parametrize("role", ROWS)


def read(role, path, **options):
    """Return the rows that the datamodule has made of the file."""
    clean = write("clean.txt", table(FACTS).encode(options.get("encoding", "utf-8")))
    options |= {"train_file": clean, "val_file": clean, f"{role}_file": path}
    if role == "sentences":
        np.savez("vectors.npz", ids=["s0", "s1"], vectors=np.eye(2))
        data = TripleData(sentence_vectors_file="vectors.npz", **options)
        return [(sentence, source, target) for source, sentence, target in graphs.mentions(data)]
    data = TripleData(**options)
    if role == "names":
        pairs = zip(*(data.vocabs[key].split("\n") for key in ("entities", "names")), strict=True)
        return sorted(pair for pair in pairs if pair[1])
    return graphs.facts(data) if role == "train" else graphs.mentions(data)


@pytest.mark.parametrize("way", SAVED)
def test_it_reads_as_the_clean_file_does(role, way):
    name = "a café/my file" + ".gz" * (way == "gzip")
    assert read(role, write(name, SAVED[way](table(ROWS[role])))) == ROWS[role]


def test_another_encoding_is_refused_until_it_is_named(role):
    path = write("old.txt", table(ROWS[role]).encode("cp1252"))
    line = next(n for n, row in enumerate(ROWS[role], 1) if not "".join(row).isascii())
    with refused(f"old.txt, line {line}", "--data.encoding"):
        read(role, path)
    assert read(role, path, encoding="cp1252") == ROWS[role]


def test_a_missing_empty_or_truncated_file_or_a_folder_is_named(role):
    write("empty", b"")
    write("cut.gz", gzip.compress(table(ROWS[role]).encode())[:-12])
    Path("folder").mkdir()
    faults = {
        "gone": "does not exist",
        "empty": "is empty",
        "cut.gz": "is a trunc",
        "folder": "is a f",
    }
    for name, fault in faults.items():
        with refused(f"{name} {fault}"):
            read(role, name)


def test_a_line_past_the_limit_is_refused(role):
    with refused("long.txt, line 2", "--data.max_line_length"):
        read(role, write("long.txt", [ROWS[role][0], ("x" * 101,)]), max_line_length=100)
