"""Sentences that come with their vectors."""

from pathlib import Path

import numpy as np
import pytest

from tests.datamodules.kg.graphs import graph, mentions, notes, refused, write

VECTORS = np.arange(20.0).reshape(10, 2)


def read(rows, store="vectors.npy", **options):
    np.save("vectors.npy", VECTORS)
    path = write("sentences.txt", rows)
    return graph(sentences_file=path, sentence_vectors_file=store, **options)


def vectors(data):
    return data.vocabs["sentence_vectors"][data.vocabs["mentions"][:, 1]].tolist()


@pytest.mark.parametrize("kind", [None, str, bytes, int])
def test_each_sentence_gets_the_vector_of_its_id(kind):
    if kind:
        ids = np.arange(10)[::-1].astype(kind)
        np.savez_compressed("vectors.npz", ids=ids, vectors=VECTORS[::-1].astype(np.float16))
    rows = [("7", "Ann", "Bob"), ("2", "Bob", "Ann"), ("7", "Zoë", "Bob")]
    data = read(rows, "vectors.npz" if kind else "vectors.npy")
    assert mentions(data) == [(source, sentence, target) for sentence, source, target in rows]
    assert vectors(data) == [[14, 15], [4, 5], [14, 15]]
    assert data.vocabs["sentence_vectors"].shape == (2, 2)


def test_unusable_lines_are_skipped_and_counted():
    data = read("id\tsource\ttarget\n1\tAnn\tBob\n\n1\tAnn\tBob\n2\tAnn\tEve\n")
    assert mentions(data) == [("Ann", "1", "Bob")]
    assert all(x in notes(data) for x in ("1 blank", "1 duplicate", "2 unknown-entity"))


def test_a_cap_keeps_the_same_sample_of_each_pair_in_every_run(monkeypatch):
    rows = [(str(n), "Ann", "Bob") for n in range(9)] + [("9", "Bob", "Ann")]
    data = read(rows, max_sentences_per_pair=3)
    kept = mentions(data)
    assert [source for source, _, _ in kept] == ["Ann", "Ann", "Ann", "Bob"]
    assert len(set(kept)) == 4
    assert vectors(data) == [VECTORS[int(sentence)].tolist() for _, sentence, _ in kept]
    assert "6 surplus" in notes(data)
    monkeypatch.setenv("PL_GLOBAL_SEED", "7")
    assert mentions(read(rows, max_sentences_per_pair=3)) == kept


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1\tAnn\tBob\n10\tAnn\tBob\n", ["line 2", "vectors.npy has no vector '10'", "Add"]),
        ("1\tAnn\tBob\n2\tAnn\n", ["line 2", "id<TAB>source<TAB>target", "Mend"]),
        ("1\tAnn\tBob\t0.5\n", ["line 1", "id<TAB>source<TAB>target", "Mend"]),
        ("Ann\tBob\t1\n", ["no line whose two entities", "id<TAB>source<TAB>target"]),
    ],
)
def test_a_damaged_list_is_refused(text, words):
    with refused("sentences.txt", *words):
        vectors(read(text))


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"embeddings": [[1.0]]}, ["numpy.savez"]),
        ({"ids": ["0"], "vectors": [1.0]}, ["numpy.savez"]),
        ({"ids": ["0"], "vectors": [["x"]]}, ["numpy.savez"]),
        ({"ids": ["0", "1"], "vectors": [[1.0]]}, ["one for each row"]),
        ({"ids": np.array(["0"], dtype=object), "vectors": [[1.0]]}, ["not objects"]),
        ({"ids": [b"\xff"], "vectors": [[1.0]]}, ["strings or integers"]),
        ({"ids": ["0", "0"], "vectors": [[1.0], [2.0]]}, ["'0' to several vectors"]),
        ({"ids": ["0"], "vectors": [[np.nan]]}, ["'0' is not finite"]),
        ({"ids": ["0"], "vectors": [[1e300]]}, ["'0' is not finite"]),
    ],
)
def test_a_store_of_the_wrong_things_is_refused(arrays, words):
    np.savez("store.npz", **arrays)
    with refused("store.npz", *words):
        vectors(read([("0", "Ann", "Bob")], "store.npz"))


def test_a_damaged_or_missing_store_is_refused():
    np.savez_compressed("whole.npz", ids=np.arange(10), vectors=VECTORS)
    np.save("whole.npy", VECTORS)
    packed, plain = Path("whole.npz").read_bytes(), Path("whole.npy").read_bytes()
    garbled = packed[:57] + b"\xff" * 20 + packed[77:]
    for content in (b"", b"0.1 0.2\n", packed[:-30], garbled, plain[:-8]):
        with refused("store is not a store of sentence vectors"):
            vectors(read([("0", "Ann", "Bob")], write("store", content)))
    with refused("gone.npz does not exist"):
        vectors(read([("0", "Ann", "Bob")], "gone.npz"))
