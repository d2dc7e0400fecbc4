"""Files of readable names."""

import pytest

from tests.datamodules.kg.graphs import graph, notes, refused, write

FREEBASE = [("/m/01", "r", "m/02"), ("007", "r", "7")]


def read(text):
    return graph(FREEBASE, names_file=write("names.txt", text))


def test_names_match_by_id_with_or_without_the_first_slash():
    data = read("id\tname\n7\t\n7\tSeven\tA number\n7\tLater\n/m/02\tParis\nm/01\tParis\nx\tX\n")
    assert data.vocabs["names"].split("\n") == ["Paris", "Paris", "", "Seven"]
    assert "no name for 1 of 4 entities" in notes(data)


def test_commas_and_quotes_in_tab_separated_names_are_kept():
    data = read('007\t"Bond", James\n7\tSeven, a number, odd\n')
    assert data.vocabs["names"].split("\n") == ["", "", '"Bond", James', "Seven, a number, odd"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("7\tSeven\n007 Bond\n", ["line 2", "id<TAB>name", "Mend"]),
        ("Seven\t7\n", ["none of the entities", "'/m/01'", "id<TAB>name"]),
    ],
)
def test_a_damaged_file_is_refused(text, words):
    with refused("names.txt", *words):
        read(text).check()


def test_a_file_renames_a_checkpoints_entities_unless_it_has_gone():
    vocabs = read("7\tSeven\n").vocabs
    data = read("007\tBond\n")
    data.vocabs = vocabs
    assert (data.vocabs["names"], vocabs["names"]) == ("\n\nBond\n", "\n\n\nSeven")
    data = graph(FREEBASE, names_file="gone.txt")
    data.vocabs = vocabs
    assert data.vocabs["names"] == "\n\n\nSeven"
    with refused("gone.txt does not exist"):
        data.vocabs = graph(FREEBASE).vocabs
