"""Decoding that leans towards a guide."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import leyden
from leyden.datamodules.samples import english_french
from leyden.models.nmt import guidance
from leyden.models.nmt.evaluation import best as translated
from leyden.tasks.nmt.batches import Direction, pad_sentences
from leyden.tasks.nmt.placeholders import Hidden
from leyden.tasks.nmt.subwords import END

START, SIZE = 9, 16
words = st.lists(st.integers(10, 13), max_size=5)


class Indifferent:
    def step(self, tokens):
        return torch.zeros(*tokens.shape, SIZE)

    def keep(self, sentences, rows):
        pass


def bonuses(guide, written):
    """Follow one hypothesis through one guide, with lists."""
    guide, used, matched = [START, *guide, END], set(), {}
    for token in (START, *written):
        free = (at for at, x in enumerate(guide) if x == token and at not in used)
        matched = {at: 1 + matched.get(at - 1, 0) for at in free}
        used |= {max(matched, key=matched.get)} if matched else set()
    found = [0.0] * SIZE
    for at, token in enumerate(guide):
        if at not in used and (token != END or at - 1 in matched):
            found[token] = max(found[token], guidance.BONUSES[min(2, matched.get(at - 1, 0))])
    return found


@given(words, words, words, words)
def test_each_hypothesis_is_paid_once_for_each_subword_of_its_own_guide(first, second, one, other):
    guided = guidance.Guided(Indifferent(), pad_sentences([first, second], START))
    guided.step(torch.full((2, 1), START))
    guided.keep(torch.tensor([1, 0]), torch.tensor([1, 1, 0, 0]))
    for length, pair in enumerate(zip(one, other, strict=False), 1):
        assert guided.step(torch.tensor([pair, pair])).tolist() == [
            [bonuses(guide, x[:length]) for x in (one, other)] for guide in (second, first)
        ]


@pytest.mark.parametrize("search", [{}, {"beam_size": 1}, {"beam_margin": 2}, {"temperature": 0.5}])
def test_a_right_guide_mends_translations_under_any_search(best, search):
    pairs = dict(english_french.generate()["val"][:30])
    with torch.no_grad():
        alone = leyden.load(best, **search)._translator(Direction("en", "fr"))
        guided = replace(alone, guide=lambda lines: [pairs.get(x, "") for x in lines])
        right = [
            sum(map(str.__eq__, translated(x, [*pairs]), pairs.values())) for x in (alone, guided)
        ]
    assert right[1] > right[0]


def test_a_guides_copied_words_become_the_sources_placeholders(best):
    subwords = leyden.load(best).subwords
    slot = subwords.placeholder_ids()[0]
    ids = guidance.encoded("Il voit Zoé, et Zoéa.", Hidden([], {slot: "Zoé"}), subwords)
    at = ids.index(slot)
    assert (subwords.decode(ids[:at]), subwords.decode(ids[at + 1 :])) == ("Il voit", ", et Zoéa.")
