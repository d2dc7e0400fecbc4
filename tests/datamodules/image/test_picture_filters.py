"""Blurs and changes of tone, against SciPy and plain NumPy."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from leyden.datamodules.image import filters
from tests.datamodules.image.albums import noise

PICTURE = noise(3, 9, 9)


def applied(change, picture=PICTURE):
    return change(torch.from_numpy(picture)).numpy()


def correlated(kernel):
    return ndimage.correlate(PICTURE.astype(float), np.array([kernel]), mode="nearest")


def test_box_blur():
    expected = ndimage.uniform_filter(PICTURE.astype(float), (1, 3, 3), mode="nearest")
    assert np.array_equal(applied(filters.box_blur), expected.round())


def test_median_blur():
    expected = ndimage.median_filter(PICTURE, (1, 3, 3), mode="nearest")
    assert np.array_equal(applied(filters.median_blur), expected)


def test_motion_blur_follows_one_of_four_lines():
    level = np.array([[0, 0, 0], [1, 1, 1], [0, 0, 0]])
    lines = (level, level.T, np.eye(3), np.eye(3)[::-1])
    expected = {correlated(line / 3).round().astype(np.uint8).tobytes() for line in lines}
    torch.manual_seed(0)
    assert {applied(filters.motion_blur).tobytes() for _ in range(40)} == expected


def test_embossing_adds_a_share_of_the_diagonal_slope():
    slope = correlated([[-1, -0.5, 0], [-0.5, 0, 0.5], [0, 0.5, 1]])
    expected = (PICTURE + 0.35 * slope).clip(0, 255)
    np.testing.assert_allclose(applied(filters.emboss), expected, atol=0.501)


def curve(tile):
    shares = np.minimum(np.bincount(tile.flatten(), minlength=256) / tile.size, 4 / 256)
    return 255 * np.cumsum(shares + (1 - shares.sum()) / 256)


@pytest.mark.parametrize("tiles", [1, 2, 3])
def test_local_equalising_blends_the_clipped_curves_of_the_nearest_tiles(tiles):
    size = 16 * tiles
    grey = (noise(size, size) // 8 + 3 * np.arange(size)).astype(np.uint8)
    picture = np.stack([grey] * 3)
    # torchvision's weights add up to a little under 1, and it rounds down.
    brightness = filters.v2.functional.rgb_to_grayscale(torch.from_numpy(picture))[0].numpy()
    curves = [[curve(x) for x in np.hsplit(band, tiles)] for band in np.vsplit(brightness, tiles)]
    y, x = (np.indices(grey.shape) + 0.5) / 16 - 0.5
    new = ndimage.map_coordinates(curves, [y, x, brightness], order=1, mode="nearest")
    expected = (picture + new - brightness).clip(0, 255)
    np.testing.assert_allclose(applied(filters.equalise_locally, picture), expected, atol=0.51)
