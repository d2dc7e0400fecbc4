"""What an epoch covers, in training and in scoring."""

import numpy as np
import pytest
import torch
from PIL import Image

from leyden.datamodules.base import Share
from tests.datamodules.image.albums import album, batches, noise, noisy_album, whole


@pytest.fixture
def ten():
    return album("d", {f"{'ab'[n // 5]}/{n}.png": n for n in range(10)})


def greys(some):
    return [grey for batch in some for grey in batch.pixels[:, 0, 0, 0].tolist()]


@pytest.mark.parametrize(("batch_size", "steps", "seen"), [(5, 2, 10), (4, 2, 8), (64, 1, 10)])
def test_an_epoch_repeats_no_picture_and_each_has_its_own_order(ten, batch_size, steps, seen):
    data = whole(ten, batch_size=batch_size)
    assert data.batches_per_epoch() == steps
    stream = batches(data, 4 * steps)
    epochs = [tuple(greys(stream[at : at + steps])) for at in range(0, len(stream), steps)]
    assert [(len(x), len(set(x))) for x in epochs] == [(seen, seen)] * 4
    assert len(set(epochs)) == 4
    assert set(greys(stream)) == set(range(10))
    for batch in stream:
        assert batch.pixels.dtype == torch.uint8 and batch.soft_labels is None
        assert batch.labels.tolist() == [grey // 5 for grey in greys([batch])]


def test_a_batch_depends_on_its_number_and_the_seed_alone(ten):
    data = whole(ten, batch_size=4)
    assert greys([data.train_batches(0)[7]]) == greys(batches(data, 8)[7:])
    assert greys(batches(data, 2, seed=1)) != greys(batches(data, 2))


def test_alternate_flips_mirror_each_picture_every_other_epoch():
    album("d", {f"{'ab'[n % 2]}/{n}.png": np.uint8([[n, n, 99, 99]] * 4) for n in range(24)})
    stream = batches(whole("d", batch_size=8, augment={"flip": 0.5, "alternate_flips": True}), 9)
    first, second, third = (
        {x[0, 0, 3].item() for batch in stream[at : at + 3] for x in batch.pixels} - {99}
        for at in (0, 3, 6)
    )
    assert 5 < len(first) < 19
    assert second == set(range(24)) - first
    assert third == first


@pytest.mark.parametrize(
    "augment", [{"noise": 1}, {"blur": 1}, {"tone": 1}, {"erase": 2}, {"mixup": 1}, {"cutmix": 9}]
)
def test_augmentation_changes_neither_the_store_nor_validation(augment):
    plain = whole(noisy_album("d"))
    before = plain.store("train").pixels(range(10)).clone()
    data = whole("d", augment=augment)
    assert not torch.equal(batches(data, 1)[0].pixels, batches(plain, 1)[0].pixels)
    assert torch.equal(data.store("train").pixels(range(10)), before)
    assert torch.equal(data.evaluation_sets("val")[0].batches[0].pixels, before)


@pytest.mark.parametrize("kind", ["bilinear", "bicubic"])
def test_pictures_are_scaled_by_the_filter_that_is_named(kind):
    small = noise(3, 3, 3)
    data = whole(album("d", {"a/x.png": small, "b/x.png": small}), size=8, interpolation=kind)
    expected = Image.fromarray(small).resize((8, 8), getattr(Image.Resampling, kind.upper()))
    assert data.store("val").pixels([0])[0].permute(1, 2, 0).numpy().tobytes() == expected.tobytes()


def test_random_crops_reach_the_ends_that_the_centre_square_lacks():
    wide = np.uint8([[0] * 8 + [100] * 24 + [200] * 8] * 16)
    data = whole(album("d", {"a/x.png": wide, "b/x.png": wide}), size=8, augment={"crop_area": 0.2})
    pixels = torch.cat([batch.pixels for batch in batches(data, 20)])
    assert pixels.shape == (40, 3, 8, 8)
    assert pixels.min() < 10 and pixels.max() > 190
    assert data.evaluation_sets("val")[0].batches[0].pixels.unique().tolist() == [100]


@pytest.mark.parametrize("memory", [0, 1])
def test_scoring_covers_each_picture_once_on_any_number_of_ranks(ten, memory):
    (scored,) = whole(ten, eval_batch_size=4, max_memory_mb=memory).evaluation_sets("val")
    assert greys(scored.batches) == list(range(10))
    assert [batch.number for batch in scored.batches] == [0, 1, 2]
    assert scored.batches[2].names == ["d/b/8.png", "d/b/9.png"]
    assert scored.empty.pixels.shape == (0, 3, 4, 4) and scored.empty.names == []
    assert sorted(greys([*Share(scored, 0, 2), *Share(scored, 1, 2)])) == list(range(10))


def test_patch_moments_match_a_plain_loop():
    pictures = noise(20, 4, 4, 3)
    album("d", {f"{'ab'[n % 2]}/{n}.png": each for n, each in enumerate(pictures)})
    patches = np.array(
        [
            [*each[y : y + 2, x : x + 2].transpose(2, 0, 1).flatten() / 255, 1]
            for each in pictures
            for y in range(3)
            for x in range(3)
        ]
    )
    expected = patches.T @ patches / len(patches)
    np.testing.assert_allclose(whole("d").vocabs["patch_moments"], expected)
