"""A dictionary as people save or type one."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.nmt import dictionary
from leyden.errors import UserError
from leyden.io.text import TextReader

PAIRS = [("dog", "perro"), ("house", "casa"), ("house", "hogar"), ("no", "no"), ("owl", "búho")]
WORDS = [{"dog", "house", "no", "owl", "word"}, {"perro", "casa", "hogar", "no"}]


def read(text, words=WORDS):
    Path("words.txt").write_text(text, encoding="utf-8", newline="")
    return dictionary.read(Path("words.txt"), TextReader(), ["en", "es"], words)


@pytest.mark.parametrize("between", ["\t", ",", ", ", ";", " ", " = ", ": ", " - ", " -> ", "|"])
@pytest.mark.parametrize(
    "above", ["", "\ufeffMy list of words\r\n\r\n", "EN{}ES\n", "English{}Spanish\n"]
)
def test_any_separator_and_heading_give_the_same_pairs(between, above):
    assert read(above.format(between) + "".join(f"{x}{between}{y}\n" for x, y in PAIRS)) == PAIRS


@pytest.mark.parametrize(
    "text",
    [
        "Perro\tDog\nCasa\tHouse\nHogar\tHouse\nNo\tNo\nBúho\tOwl\n",
        "1,dog,n,perro\n2,house,n,casa/hogar\n,,,\n3,no,adv,no\n4,owl,n,bu\u0301ho\n",
        'dog,perro\nhouse,"casa, hogar"\nno,no\nowl,búho\ndog,perro\n',
        "dog\tperro (m.)\nhouse\tcasa; hogar\nno\tno, de ningún modo\nowl\tbúho\nword\t\n",
        "dog,perro;\nhouse,casa;hogar\nno,no;\nowl,búho\n",
        "dog;perro,\nhouse;casa,hogar\nno;no,\nowl;búho\n",
        "dog: perro\nhouse: casa, hogar\nno: no\nowl: búho\n",
    ],
)
def test_so_do_swapped_or_further_columns_and_several_senses(text):
    assert read(text) == PAIRS


def test_a_header_decides_where_the_texts_cannot():
    both = [{"pan", "bread"}] * 2
    assert read("es\ten\npan\tbread\n", both) == [("bread", "pan")]


@pytest.mark.parametrize("text", ["dog\nhouse\n", "chien\tHund\n"])
def test_a_file_with_no_usable_pair_is_refused(text):
    with pytest.raises(UserError, match="no pair of words that stand in the en and es texts"):
        read(text)


@given(st.text(' \t\n,;:="()dogper', max_size=40))
def test_any_text_gives_single_words_or_a_message(text):
    try:
        assert all(
            word and " " not in word for pair in read(f"dog\tperro\n{text}") for word in pair
        )
    except UserError as error:
        assert "words.txt" in str(error)
