"""A translation takes the better stretches of its rivals."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import leyden
from leyden.datamodules.samples import english_french
from leyden.models.nmt.evaluation import best as translated
from leyden.models.nmt.revision import Draft, revised
from leyden.tasks.nmt.batches import Direction


def paying(*words):
    return lambda lines: [100.0 * sum(word in line for word in words) for line in lines]


def revise(hypotheses, guide, fluency, kept=()):
    draft = Draft("", hypotheses, guide, [*kept])
    return revised([draft], lambda _, lines: [-5.0 * len(x.split()) for x in lines], fluency)[0]


def test_stretches_come_from_different_rivals_with_their_case_and_spacing():
    hypotheses = ["Un chat voit le dog, puis il part.", "Un chat voit le dog, puis il dort."]
    guide = "Chat voit l'oiseau, puis elle part."
    fluency = paying("Chat", "oiseau", " il ", "dort")
    assert revise(hypotheses, guide, fluency) == "Chat voit l'oiseau, puis il dort."


def test_a_name_is_neither_dropped_nor_repeated():
    line, moved = "Zoé voit le chat ici", "Il voit le chat Zoé"
    assert revise([line], moved, paying("Il", "ici")) == "Il voit le chat ici"
    assert revise([line], moved, paying("Il", "ici"), ["Zoé"]) == line
    assert revise([line], moved, paying("Zoé voit", "chat Zoé"), ["Zoé"]) == line


def test_a_word_with_combining_marks_is_replaced_whole():
    mixed = paying("कुताब ", "किताबी")
    assert revise(["वह किताब है"], "वह कुताबी है", mixed) in ("वह किताब है", "वह कुताबी है")


lines = st.lists(st.sampled_from("abcd"), min_size=1, max_size=6).map(" ".join)


@given(lines, lines)
def test_a_network_that_dislikes_every_change_keeps_its_line(line, guide):
    def likelihood(_, texts):
        return [-1000.0 * (text != line) for text in texts]

    assert revised([Draft("", [line], guide, [])], likelihood, paying()) == [line]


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
