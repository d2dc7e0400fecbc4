import gzip
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.word_vectors import read_word_vectors
from leyden.errors import UserError
from leyden.io.text import TextReader

ROWS = "the 0.5 -1e-2\n. . . 3 4\n1\u00a0000 5 6\nroute 66 7 8\n7 9 10\n\u3000 1 2\nthe 0 0\n"
EXPECTED = {
    "the": [0.5, -0.01],
    ". . .": [3, 4],
    "1\u00a0000": [5, 6],
    "route 66": [7, 8],
    "7": [9, 10],
    "\u3000": [1, 2],
}


def read(contents, wanted=EXPECTED, dim=2):
    Path("words.vec").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return read_word_vectors(Path("words.vec"), TextReader(), dim, wanted)


@pytest.mark.parametrize(
    "contents",
    [
        ROWS,
        f"7 2\n{ROWS}",
        f"\ufeff7 2\n{ROWS}\n\n".replace("\n", " \r\n"),
        ROWS.replace("the 0.5 ", "the\t0.5  ").rstrip(),
        f"7 2\n{ROWS}".encode("utf-16"),
    ],
    ids=["bare", "header", "windows", "tabs", "utf-16"],
)
def test_the_last_fields_are_the_vector_and_the_rest_is_the_token(contents):
    found = read(contents)
    assert found.keys() == EXPECTED.keys()
    np.testing.assert_allclose(list(found.values()), list(EXPECTED.values()), rtol=1e-6)


def test_a_gzipped_file_has_the_same_tokens():
    Path("words.vec.gz").write_bytes(gzip.compress(ROWS.encode()))
    found = read_word_vectors(Path("words.vec.gz"), TextReader(), 2, EXPECTED)
    assert found.keys() == EXPECTED.keys()


@given(
    st.lists(st.text("aB7.é\u00a0\u2028", min_size=1), min_size=1, unique=True),
    st.integers(2, 5),
    st.booleans(),
)
def test_it_reads_what_gensim_writes(tmp_path_factory, words, dim, header):
    path, theirs = tmp_path_factory.mktemp("vectors") / "words.vec", KeyedVectors(dim)
    theirs.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), dim)))
    theirs.save_word2vec_format(path, write_header=header)
    found = read_word_vectors(path, TextReader(), dim, words[::2])
    assert {k: x.tolist() for k, x in found.items()} == {k: theirs[k].tolist() for k in words[::2]}


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("a 1 2 3\nb 4 5 6\n", "3 numbers, but the model's have 2"),
        ("2 300\na 1 2\n", "300 numbers"),
        ("a 1 2\nb 3 4\nc 5\n", "line 3"),
        ("a 1 2\nb 3 4\nc nan 5\n", "line 3"),
        ("a 1 2\nb 3 4\nc 1,5 5\n", "line 3"),
        ("3 2\na 1 2\nb 3 4\n", "has 2 vectors, but its first line says 3"),
        ("a,1,2\n", "line 1"),
        ("0 2\n", "no vectors"),
    ],
)
def test_a_damaged_file_is_refused_by_name(contents, message):
    with pytest.raises(UserError, match=f"words.vec.*{message}"):
        read(contents)
