from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.samples import english_french
from leyden.tasks.nmt.protection import SpanPlaceholders
from leyden.tasks.nmt.spans import CopyRules, Kind, candidates
from leyden.tasks.nmt.subwords import Subwords, normalise

EVERYTHING = CopyRules(frozenset(get_args(Kind)), frozenset({"the", "le"}))
PARTS = ["the", " ", " ", "Zoë", "3.5", "(", "l'", "7", "-", "東", "a@b.org", ",", "www.a.org/b"]


@pytest.fixture(scope="module")
def protection():
    lines = [line for pair in english_french.generate()["train"][:500] for line in pair]
    return SpanPlaceholders(Subwords.learn(lines, ["en", "fr"], 800), EVERYTHING)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("see https://a.org/x_(y)?z=1.", ["address https://a.org/x_(y)?z=1"]),
        ("(at www.a.org/b), or a.b@c.co.uk!", ["address www.a.org/b", "address a.b@c.co.uk"]),
        ("on bbc.com/news, by @ada_l", ["address bbc.com/news", "address @ada_l"]),
        ("paid N210,000 at 1:30, 5 times", ["code N210,000", "figure 1:30", "number 5"]),
        ("Ada met iPhone. «Émile", ["opening_name Ada", "name iPhone", "opening_name Émile"]),
        ("他在2019年见了Ada和www.a.org的人", ["number 2019", "name Ada", "address www.a.org"]),
        ("bbc.co.uk or a@münchen.de", ["address bbc.co.uk", "address a@münchen.de"]),
        ("[https://a.org/北京?a[]=1]", ["address https://a.org/北京?a[]=1"]),
        ("I am done.so it is", []),
    ],
)
def test_spans_and_their_kinds(line, expected):
    assert [f"{span.kind} {span.text}" for span in candidates(line)] == expected


def test_the_digits_of_a_figure_that_is_rewritten_are_still_copied():
    rules = CopyRules(frozenset({"number"}), frozenset({"2"}))
    assert [span.text for span in rules.protected("2 men ran 2.75km")] == ["2", "75"]


@given(st.lists(st.sampled_from(PARTS), max_size=8).map("".join) | st.text(max_size=15))
def test_hiding_then_restoring_changes_nothing(protection, text):
    line = normalise(text).replace("\ufffd", "")
    source = protection.numbered(*protection.hide(normalise(line)))
    assert protection.subwords.decode(protection.restore(source.ids, source)) == normalise(line)


@given(st.data())
def test_whatever_a_model_writes_each_span_comes_out_once(protection, data):
    source = protection.numbered(*protection.hide("The dog sees 987 and Zoë at www.a.org."))
    others = protection.subwords.encode(["le chat."])[0]
    output = data.draw(st.lists(st.sampled_from([*protection.ids, *others])))
    text = protection.subwords.decode(protection.restore(output, source))
    assert [text.count(span) for span in ("987", "Zoë", "www.a.org")] == [1, 1, 1]


def test_only_what_the_target_repeats_is_hidden_and_its_spacing_is_learnt(protection):
    subwords = protection.subwords
    pair = subwords.encode(["The dog of Ulrike sees London and 12.", "12 voit le chien d'Ulrike."])
    source, target = protection.in_both(*pair)
    ulrike, twelve = (index for index in source if index in protection.slots)
    assert subwords.decode(source) == "The dog of sees London and."
    assert (target[0], target[-3:-1]) == (twelve, [protection.joiner, ulrike])
