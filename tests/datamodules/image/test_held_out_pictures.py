"""The stratified hold-out, and the cap on each class."""

from collections import Counter

from hypothesis import assume, given
from hypothesis import strategies as st

from leyden.datamodules.image.splitting import StratifiedSplit
from tests.datamodules.image.albums import album, contents, data

LABELS = st.lists(st.sampled_from("aaaabbcd"), min_size=2, max_size=60)
SEEDS = st.integers(0, 9)


def counts(labels, rows):
    return Counter(labels[row] for row in rows)


@given(LABELS, st.floats(0.01, 0.99), st.integers(1, 70), SEEDS)
def test_the_parts_are_disjoint_and_every_class_stays_in_training(labels, fraction, most, seed):
    spare = len(labels) - len(set(labels))
    assume(spare)
    train, val = StratifiedSplit(fraction, most, None, seed).divide(labels, hold_out=True)
    assert sorted(train + val) == list(range(len(labels)))
    assert set(counts(labels, train)) == set(labels)
    assert len(val) == min(max(1, round(fraction * len(labels))), most, spare)


@given(LABELS, st.integers(1, 9), SEEDS, st.booleans())
def test_a_cap_takes_from_training_alone_and_a_higher_one_adds_to_it(labels, cap, seed, hold_out):
    assume(len(labels) > len(set(labels)))
    (few, val), (more, _), (every, same_val) = (
        StratifiedSplit(0.2, 99, x, seed).divide(labels, hold_out) for x in (cap, cap + 1, None)
    )
    assert val == same_val and bool(val) == hold_out
    assert set(few) <= set(more) <= set(every)
    assert counts(labels, few) == {x: min(n, cap) for x, n in counts(labels, every).items()}


def test_classes_keep_their_shares():
    labels = ["a"] * 700 + ["b"] * 200 + ["c"] * 100
    for fraction, most in ((0.1, 999), (0.5, 100)):
        _, val = StratifiedSplit(fraction, most, None, 0).divide(labels, hold_out=True)
        assert counts(labels, val) == {"a": 70, "b": 20, "c": 10}


def test_only_the_split_seed_picks_them(monkeypatch):
    album("d", {f"{'ab'[n % 2]}/{n}.png": n for n in range(20)})
    first = contents(data("d", val_fraction=0.2), "val")
    assert first == [
        (6, "a"),
        (9, "b"),
        (16, "a"),
        (19, "b"),
    ]  # published scores were measured on this choice
    monkeypatch.setenv("PL_GLOBAL_SEED", "5")
    capped = data("d", val_fraction=0.2, max_per_class=3)
    assert contents(capped, "val") == first
    assert len(contents(capped, "train")) == 6
    assert contents(data("d", val_fraction=0.2, split_seed=1), "val") != first
