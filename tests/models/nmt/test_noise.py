from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from leyden.errors import UserError
from leyden.models.nmt.noise import Noise
from leyden.tasks.nmt.batches import pad_sentences
from leyden.tasks.nmt.subwords import BLANK, END, PAD

START = 4
# Word w is spelt 10w, 10w + 1..., so that its subwords can be told wherever they land.
STARTS_WORD = torch.arange(1000) % 10 == 0
shapes = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=12), min_size=1, max_size=4)


def spelt(shape):
    return [[10 * word + i for i in range(size)] for word, size in enumerate(shape, 1)]


def damaged(noise, batch, seed=0):
    """Return each sentence's ids, having checked its frame."""
    torch.manual_seed(seed)
    rows = pad_sentences([[i for word in spelt(shape) for i in word] for shape in batch], START)
    found = []
    for row in noise(rows, STARTS_WORD).tolist():
        end = row.index(END)
        assert row[0] == START
        assert set(row[end + 1 :]) <= {PAD}
        found.append(row[1:end])
    return found


@given(shapes, st.floats(1.01, 5), st.floats(0, 0.99), st.integers(0, 99))
def test_words_move_and_vanish_whole_and_one_stays(batch, shuffle, drop, seed):
    for shape, ids in zip(batch, damaged(Noise(shuffle, drop, 0), batch, seed), strict=True):
        order = [i // 10 - 1 for i in ids if i % 10 == 0]
        assert len(set(order)) == len(order) >= 1
        assert ids == [i for word in order for i in spelt(shape)[word]]


@given(shapes, st.floats(1.01, 5), st.integers(0, 99))
def test_no_word_moves_as_far_as_the_limit(batch, shuffle, seed):
    for shape, ids in zip(batch, damaged(Noise(shuffle, 0, 0), batch, seed), strict=True):
        order = [i // 10 - 1 for i in ids if i % 10 == 0]
        assert sorted(order) == list(range(len(shape)))
        assert all(abs(place - word) < shuffle for place, word in enumerate(order))


@given(shapes, st.integers(0, 99))
def test_a_word_is_blanked_whole_with_a_blank_per_subword(batch, seed):
    for shape, ids in zip(batch, damaged(Noise(0, 0, 0.5), batch, seed), strict=True):
        for word in spelt(shape):
            assert ids[: len(word)] in (word, [BLANK] * len(word))
            ids = ids[len(word) :]
        assert not ids


def test_the_rates_are_as_set_and_independent():
    batch = [[1] * 20] * 1000
    ids = [i for row in damaged(Noise(3, 0.1, 0.2), batch) for i in row]
    assert len(ids) / 20_000 == pytest.approx(0.9, abs=0.01)
    assert ids.count(BLANK) / len(ids) == pytest.approx(0.2, abs=0.01)
    # Two neighbours swap when their draws from (0, 3) differ by more than 1: (2/3)^2 / 2.
    swapped = [row[0] > row[1] for row in damaged(Noise(3, 0, 0), [[1, 1]] * 5000)]
    assert sum(swapped) / 5000 == pytest.approx(2 / 9, abs=0.02)


def test_the_word_that_is_rescued_is_any_one():
    kept = Counter(tuple(row) for row in damaged(Noise(0, 0.999, 0), [[2, 3, 1]] * 3000))
    for word in spelt([2, 3, 1]):
        assert kept[tuple(word)] == pytest.approx(1000, abs=100)


@pytest.mark.parametrize("settings", [{"shuffle": 1}, {"drop": 1}, {"blank": -0.1}], ids=str)
def test_useless_settings_are_refused(settings):
    with pytest.raises(UserError, match=next(iter(settings))):
        Noise(**settings)
