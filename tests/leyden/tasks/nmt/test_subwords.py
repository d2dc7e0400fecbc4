import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden import UserError
from leyden.datamodules.samples import english_french
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.nmt.subwords import UNKNOWN, Subwords, normalise

TEXT = [line for pair in english_french.generate()["val"] for line in pair]


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def subwords(request):
    return Subwords(Subwords.learn(TEXT, ["en", "pt-BR", "no"], 500, request.param).serialised)


def test_languages_are_stored_with_the_pieces(subwords):
    assert subwords.langs == ["en", "pt-BR", "no"]
    assert [subwords.start(lang) for lang in subwords.langs] == [4, 5, 6]
    assert subwords.never_generated() == [0, 1, 3, 4, 5, 6]
    assert [subwords.piece(subwords.byte_ids()[i]) for i in (0, -1)] == ["<0x00>", "<0xFF>"]


@given(line=st.text(st.characters(codec="utf-8", exclude_characters="\ufffd")))
def test_any_text_survives_with_nothing_unknown(subwords, line):
    (ids,) = subwords.encode([line])
    assert UNKNOWN not in ids
    assert subwords.decode(ids) == normalise(line)


@given(data=st.data())
def test_any_output_is_one_clean_line(subwords, data):
    allowed = st.integers(subwords.byte_ids().start, len(subwords) - 1)
    line = subwords.decode(data.draw(st.lists(allowed)))
    assert len(line.splitlines()) <= 1
    assert "\ufffd" not in line


def test_accent_forms_and_tabs_make_no_difference(subwords):
    line = "Une église élégante"
    forms = [line, unicodedata.normalize("NFD", line), line.replace(" ", "\t"), f" {line}  "]
    forms += [line.replace(" ", space) for space in ("\xa0", "\u202f", " \u200b")]
    forms.append(line.replace("gl", "\xadgl"))
    assert subwords.encode(forms) == subwords.encode([line]) * len(forms)


def test_special_tokens_cannot_be_typed(subwords):
    (ids,) = subwords.encode(["<lang:en> </s> <pad> <unk> <blank>"])
    assert min(ids) >= subwords.byte_ids().start


def test_too_small_a_vocabulary_says_what_would_do():
    with pytest.raises(UserError, match=r"--data.vocab_size 100 .* at least 3\d\d"):
        Subwords.learn(TEXT, ["en", "fr"], 100)


@given(st.lists(st.integers(1, 30)), st.integers(0, 80))
def test_batches_hold_each_sentence_once_and_within_budget(lengths, budget):
    batches = batches_by_length(lengths, budget)
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= budget
