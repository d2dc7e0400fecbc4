"""Copies that were resized, compressed again or mirrored."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from leyden.datamodules.image import near_copies
from leyden.datamodules.samples import shapes
from tests.datamodules.image.albums import album, data, noise, notes


def compressed(picture, quality):
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def grouped(pictures, labels):
    sketches = np.frombuffer(b"".join(map(near_copies.sketch, pictures)), np.uint8)
    shape = (-1, near_copies.SIDE, near_copies.SIDE, 3)
    return near_copies.groups(sketches.reshape(shape), range(len(pictures)), labels).tolist()


KINDS = {
    "shapes": lambda *seed: shapes.draw("star", *seed).resize((64, 48)),
    "blocks": lambda *seed: Image.fromarray(noise(6, 8, 3, seed=seed).repeat(8, 0).repeat(8, 1)),
    "static": lambda *seed: Image.fromarray(noise(48, 64, 3, seed=seed)),
}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(60, 95), st.floats(0.5, 3))
def test_copies_are_grouped_and_other_pictures_are_not(kind, seed, quality, scale):
    originals = [KINDS[kind](seed, n) for n in range(6)]
    resized = [x.resize((round(64 * scale), round(48 * scale))) for x in originals]
    others = [*(compressed(x, quality) for x in originals), *map(ImageOps.mirror, resized)]
    found = grouped([*originals, *resized, *others], list("ab") * 12)
    assert found == found[:6] * 4 and len(set(found)) == 6


def test_a_class_that_all_looks_alike_is_no_group_but_its_true_copies_are():
    stripes = (np.arange(32) // 8 % 2 * 200)[:, None, None]
    alike = [
        Image.fromarray((stripes + noise(32, 32, 3, seed=n) // 5).astype("u1")) for n in range(20)
    ]
    found = grouped([*alike, alike[0].resize((64, 64), Image.Resampling.NEAREST)], ["a"] * 21)
    assert found[0] == found[-1] and len(set(found)) == 20


def altered(folder, numbers):
    for n in numbers:
        picture = KINDS["blocks"](n)
        files = {f"{n}-again.jpg": picture, f"{n}-small.png": picture.resize((40, 30))}
        album(f"{folder}/{n % 2}", {x: np.asarray(y) for x, y in files.items()})


@pytest.mark.parametrize("options", [{}, {"max_memory_mb": 0, "size": 9, "crop": 0.5}], ids=str)
def test_they_stay_on_one_side_of_the_split_whatever_the_recipe(options):
    altered("d", range(20))
    own = data("d", val_fraction=0.3, **options)
    train, val = (
        {x.partition("-")[0] for x in own.store(y).listing.names} for y in ("train", "val")
    )
    assert len(val) == 6 and train.isdisjoint(val)
    assert len(set(own.evaluation_sets("val")[0].batches[0].identities())) == 6


def test_check_counts_those_across_the_users_own_splits():
    altered("d/train", range(6)), altered("d/val", [7])
    album("d/val/0", {"big.png": np.asarray(KINDS["blocks"](0).resize((99, 70)))})
    assert "1 of the val pictures, such as d/val/0/big.png, look like" in notes(data("d"))


def test_classes_of_nothing_but_near_copies_are_divided_with_a_warning():
    altered("d", range(2))
    assert "look alike, so validation may flatter" in notes(data("d"))
