"""Turning mentions into words."""

import pytest

from tests.datamodules.kg.graphs import graph, mentions, notes, refused, write


def read(rows, **settings):
    return graph(mentions_file=write("mentions.txt", rows), mentions=settings)


def saying(*texts, **settings):
    return read([("Ann", text, "Bob") for text in texts], **settings)


def words(data):
    vocabulary = data.vocabs["words"].split("\n")
    return ["|".join(vocabulary[x] for x in row) for row in data.vocabs["texts"].tolist()]


def test_unusable_lines_are_skipped_and_counted():
    good = [("Ann", "has met with", "Bob"), ("Bob", "has met with", "Zoë", "ignored")]
    bad = [
        ("",),
        ("Ann", "has met with"),
        ("Ann", "has met with", "Bob", "1", "2"),
        ("Eve", "has met with", "Bob"),
        ("Ann", "has met with", "Eve"),
        ("Ann", "too short", "Bob"),
    ]
    data = read([*good, *bad, good[0]])
    assert mentions(data) == [row[:3] for row in good]
    assert words(data) == ["has|met|with"]
    assert "mentions.txt: 1 blank, 2 malformed, 2 unknown-entity, 1 short, 1 duplicate." in notes(
        data
    )


def test_an_entity_that_only_validation_has_is_unknown():
    path = write("mentions.txt", [("Eve", "has met with", "Bob")])
    with refused("mentions.txt has no usable mention (1 unknown-entity)", "source<TAB>text"):
        mentions(graph(val=[("Eve", "knows", "Bob")], mentions_file=path))


@pytest.mark.parametrize(
    ("texts", "settings", "expected"),
    [
        (["met in 1984", "met  on A1 too"], {}, ["met|in|0000|<pad>", "met|on|A0|too"]),
        (["<-nsubj>:work at:<prep>"], {}, ["<-nsubj>|work at|<prep>"]),
        (["met at 10:30:15 sharp"], {}, ["met|at|00:00:00|sharp"]),
        (["a b/c//d"], {"separator": "/"}, ["a b|c|d"]),
        (["wed"], {"min_length": 1}, ["wed"]),
        (["a b c d e"], {"max_length": 2}, ["a|b"]),
        (["c b a", "a b a"], {"vocab_size": 1}, ["<unk>|<unk>|a", "a|<unk>|a"]),
        (["c b a", "a b a"], {"min_count": 2}, ["<unk>|b|a", "a|b|a"]),
        (["a b c c c", "b a d"], {"max_length": 3, "vocab_size": 2}, ["a|b|<unk>", "b|a|<unk>"]),
    ],
)
def test_texts_become_these_words(texts, settings, expected):
    data = saying(*texts, **settings)
    assert words(data) == expected
    assert [text for _, text, _ in mentions(data)] == texts


def test_a_word_counts_once_for_each_mention_that_has_it():
    data = read(
        [("Ann", "a b c", "Bob"), ("Bob", "a b c", "Ann"), ("Ann", "c d e", "Zoë")], min_count=2
    )
    assert data.vocabs["words"].split("\n") == ["<pad>", "<unk>", "<inverse>", "c", "a", "b"]


def test_a_runaway_text_is_refused_unless_texts_are_cut():
    texts = "a b c", "word " * 1001
    with refused("mentions.txt, line 2", "1,001 words", "--data.mentions.max_length"):
        words(saying(*texts))
    assert saying(*texts, max_length=2000).vocabs["texts"].shape == (2, 1001)


def test_settings_that_leave_nothing_are_refused():
    with refused("mentions.txt", "1 short", "--data.mentions.min_length 4"):
        words(saying("a b c", min_length=4))
    with refused("mentions.txt", "--data.mentions.min_count"):
        words(saying("a b c", min_count=2))
