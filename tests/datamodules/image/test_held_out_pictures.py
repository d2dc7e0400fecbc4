"""The stratified hold-out, and the cap on each class."""

from collections import Counter

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from leyden.datamodules.image import store
from leyden.datamodules.image.splitting import StratifiedSplit
from tests.datamodules.image.albums import album, contents, data, noise, refused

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


@given(LABELS, st.integers(1, 9) | st.none(), SEEDS, st.data())
def test_groups_stay_whole_and_without_any_nothing_changes(labels, cap, seed, drawn):
    labels, size = ["a", "a", *labels], len(labels)
    groups = [-1, -2, *drawn.draw(st.lists(st.integers(0, 20), min_size=size, max_size=size))]
    splitter = StratifiedSplit(0.2, 99, cap, seed)
    before = splitter.divide(labels, hold_out=True)
    assert splitter.keep_together(labels, range(len(labels)), set(before[1])) == before
    train, val = splitter.keep_together(labels, groups, set(before[1]))
    assert val and {groups[row] for row in train}.isdisjoint(groups[row] for row in val)
    assert set(counts(labels, train)) == set(labels)


def copies():
    """Twenty pictures, each in four formats, one of which is filed under the other class."""
    for n in range(20):
        pixels, (own, other) = noise(6, 6, 3, seed=n), ("ab" if n % 2 else "ba")
        names = (f"{own}/{n}.png", f"{own}/x{n}.bmp", f"{own}/y{n}.tif", f"{other}/{n}.ppm")
        album("d", dict.fromkeys(names, pixels))


def pictures(data, split):
    return [x.numpy().tobytes() for x in data.store(split).pixels(range(len(data.store(split))))]


@pytest.mark.parametrize("options", [{}, {"max_memory_mb": 0}, {"max_per_class": 20}], ids=str)
def test_copies_stay_on_one_side_whatever_their_format_or_class(options):
    copies()
    grouped = data("d", val_fraction=0.2, **options)
    assert len(pictures(grouped, "val")) >= 13
    assert set(pictures(grouped, "train")).isdisjoint(pictures(grouped, "val"))
    assert grouped.score_notes("val") == {}


def test_a_stored_run_keeps_its_split_and_is_told_of_the_overlap():
    copies()
    stored = data("d", val_fraction=0.2, group_held_out=False)
    listing = stored.locations.listing("train")
    _, val = stored.splitter.divide(listing.labels, hold_out=True)
    assert stored.store("val").listing.names == [listing.names[row] for row in val]
    shared = sum(x in pictures(stored, "train") for x in pictures(stored, "val"))
    assert stored.score_notes("val")["overlap"].startswith(f"{shared} of 16 pictures are copies")


def test_finding_copies_reads_only_the_pictures_in_use(monkeypatch):
    copies()
    opened, read = store._opened, []
    monkeypatch.setattr(store, "_opened", lambda *given: read.append(1) or opened(*given))
    data("d", val_fraction=0.1, max_per_class=5).setup("fit")
    assert len(read) <= 2 * 5 + 2 * 8


def test_nothing_but_copies_cannot_be_divided():
    with refused("copies of one another", "--data.val_file"):
        data(album("d", {"a/1.png": 1, "a/2.png": 1, "b/1.png": 2, "b/2.png": 2})).check()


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
