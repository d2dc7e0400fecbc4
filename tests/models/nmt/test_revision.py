"""A translation takes the better stretches of its rivals."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import leyden
from leyden.datamodules.samples import english_french
from leyden.models.nmt import revision
from leyden.models.nmt.evaluation import best as translated
from leyden.models.nmt.revision import Draft, revised
from leyden.tasks.nmt.batches import Direction


def paying(*words):
    return lambda lines: [100.0 * sum(word in line for word in words) for line in lines]


def revise(hypotheses, guide, fluency, source="x", copied=()):
    draft = Draft(source, hypotheses, guide, copied)
    return revised([draft], lambda _, lines: [-5.0 * len(x.split()) for x in lines], fluency)[0]


def test_stretches_come_from_different_rivals_with_their_case_and_spacing():
    hypotheses = ["Un chat voit le dog, puis il part.", "Un chat voit le dog, puis il dort."]
    guide = "Chat voit l'oiseau, puis elle part."
    fluency = paying("Chat", "oiseau", " il ", "dort")
    assert revise(hypotheses, guide, fluency) == "Chat voit l'oiseau, puis il dort."


def test_a_name_is_neither_dropped_nor_repeated():
    line, moved, source = "Zoé voit le chat ici", "Il voit le chat Zoé", "Zoé sees the cat"
    assert revise([line], moved, paying("Il", "ici")) == "Il voit le chat ici"
    for fluency in (paying("Il", "ici"), paying("Zoé voit", "chat Zoé")):
        assert revise([line], moved, fluency, source, ["Zoé"]) == line


def test_a_name_may_be_respelt_but_not_left_out():
    line, source = "Et Moses dit", "And Moses said"
    assert revise([line], "Et dit", paying("Et dit"), source) == line
    assert revise([line], "Et Moïse dit", paying("Moïse"), source) == "Et Moïse dit"


def test_numbers_are_mended_once_and_never_changed():
    source, whole = "1,000 men and 5 dogs", "1,000 hommes et 5 chiens"
    assert revise(["1, des hommes et chiens"], whole, paying(), source) == whole
    assert revise([whole], "1,000 hommes et 15 chiens", paying("15"), source) == whole
    both = ["hommes et chiens", "5 hommes et chiens"]
    assert revise(both, "hommes et 5 chiens", paying(), "men and 5 dogs").count("5") == 1


@pytest.mark.parametrize(("source", "guide"), [("Yes", "Oui"), ("!!!", "?"), ("a.org/b", "?")])
def test_nothing_is_edited_where_both_systems_agree_or_there_are_no_words(source, guide):
    assert revise(["Oui", "Des Oui"], guide, paying("Des"), source, ["a.org/b"]) == "Oui"


def test_an_elision_goes_with_its_word():
    assert revise(["un sac d'eau"], "un sac de nylon", paying("nylon")) == "un sac de nylon"
    assert revise(["un sac d'eau"], "un sac d' nylon", paying("d'nylon")) != "un sac d'nylon"


def test_a_word_with_combining_marks_is_replaced_whole():
    mixed = paying("कुताब ", "किताबी")
    assert revise(["वह किताब है"], "वह कुताबी है", mixed) in ("वह किताब है", "वह कुताबी है")


lines = st.lists(st.sampled_from("abcd"), min_size=1, max_size=6).map(" ".join)


@given(lines, lines)
def test_a_network_that_dislikes_every_change_keeps_its_line(line, guide):
    def likelihood(_, texts):
        return [-1000.0 * (text != line) for text in texts]

    assert revised([Draft("x", [line], guide)], likelihood, paying()) == [line]


@pytest.mark.parametrize("search", [{}, {"beam_size": 1}, {"n_best": 3}])
def test_a_language_model_that_knows_the_answers_mends_a_networks_translations(best, search):
    pairs = dict(english_french.generate()["val"][:30])
    with torch.no_grad():
        alone = leyden.load(best, **search)._translator(Direction("en", "fr"))
        both = replace(
            alone,
            guide=lambda lines: [pairs.get(x, "") for x in lines],
            fluency=lambda lines: [1000.0 * (x in pairs.values()) for x in lines],
        )
        right = [
            sum(map(str.__eq__, translated(x, [*pairs]), pairs.values())) for x in (alone, both)
        ]
        assert translated(both, ["", " "]) == ["", ""]
    assert right[1] > right[0]


def test_a_revised_text_is_handed_over_as_it_is(best, monkeypatch):
    source, wanted = "I see 2 cats and 2 dogs.", "Je vois (2) chats et $2 chiens."
    # Real edits would depend on the network's draft, and so on the processor that trained it.
    monkeypatch.setattr(revision, "revised", lambda drafts, *_: [x.guide for x in drafts])
    with torch.no_grad():
        alone = leyden.load(best)._translator(Direction("en", "fr"))
        both = replace(alone, guide=lambda _: [wanted], fluency=paying())
        assert translated(both, [source]) == [wanted]
