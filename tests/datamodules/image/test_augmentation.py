"""Each augmentation, against what it is said to do and against independent references."""

from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torchvision.transforms.v2.functional import resized_crop

from leyden.datamodules.image.augmentation import Augmentation
from tests.datamodules.image.albums import noise

PICTURE = torch.from_numpy(noise(3, 8, 8))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def copies(picture=PICTURE, count=200, aspect=1.0, size=None, **settings):
    """Augment a batch of one picture, whose copies then differ only by their own draws."""
    pixels, aspects = picture.repeat(count, 1, 1, 1), torch.full((count,), aspect)
    size = size or picture.shape[-1]
    changed = Augmentation(**settings).changed(pixels, aspects, torch.zeros(count).bool(), size)
    assert changed.dtype == torch.uint8 and changed.shape == (count, 3, size, size)
    return changed


def kinds(pictures):
    return {each.numpy().tobytes() for each in pictures}


def share_changed(pictures):
    return (pictures != PICTURE).flatten(1).any(1).float().mean().item()


def test_by_default_nothing_changes():
    assert share_changed(copies()) == 0


@pytest.mark.parametrize("most", [1, 2, 7])
def test_shifts_are_the_windows_of_a_reflected_border(most):
    padded = F.pad(PICTURE, (most,) * 4, "reflect")
    windows = [padded[:, y : y + 8, x : x + 8] for y, x in product(range(2 * most + 1), repeat=2)]
    assert kinds(copies(count=3000, shift=most)) == kinds(windows)


@pytest.mark.parametrize(("name", "axis"), [("flip", 2), ("vertical_flip", 1)])
def test_flips(name, axis):
    assert kinds(copies(**{name: 0.5})) == kinds([PICTURE, PICTURE.flip(axis)])


@pytest.mark.parametrize("name", ["flip", "vertical_flip", "noise", "blur", "tone", "colour"])
def test_a_chance_is_each_picture_s_own(name):
    assert share_changed(copies(**{name: 0.25})) == pytest.approx(0.25, abs=0.08)
    assert share_changed(copies(count=20, **{name: 1})) == 1


@pytest.mark.parametrize("settings", [{"noise": 1}, {"colour": 1}, {"rand_augment": 30}])
def test_each_picture_has_its_own_draw(settings):
    assert len(kinds(copies(count=20, **settings))) > 15


def test_noise_is_centred_and_does_not_wrap_round():
    added = copies(torch.full_like(PICTURE, 100), 50, noise=1).float() - 100
    assert added.mean().item() == pytest.approx(0, abs=0.6)
    assert added.std().item() == pytest.approx(0.02 * 255, rel=0.1)
    assert copies(torch.full_like(PICTURE, 255), 5, noise=1).min() > 220


def test_erasing_paints_one_whole_square_anywhere():
    expected = [PICTURE.clone() for _ in range(16)]
    for each, (y, x) in zip(expected, product(range(4), repeat=2), strict=True):
        each[:, y : y + 5, x : x + 5] = 127
    assert kinds(copies(erase=5)) == kinds(expected)


def ramps(side=64):
    """Red says how far across a pixel is, and green how far down."""
    y, x = torch.meshgrid(*[torch.arange(side)] * 2, indexing="ij")
    waves = 127 + 100 * (x / 9).sin() * (y / 7).cos()
    return torch.stack([4 * x + 2, 4 * y + 2, waves]).to(torch.uint8)


def boxes(crops):
    """Return the left, top, width and height of each crop of the ramps, as shares."""
    across, down = crops[:, 0, 0].float() / 256, crops[:, 1, :, 0].float() / 256
    width, height = ((x[:, -2] - x[:, 1]) * 16 / 13 for x in (across, down))
    return across.mean(1) - width / 2, down.mean(1) - height / 2, width, height


@pytest.mark.parametrize("aspect", [1.0, 2.0, 0.5])
def test_crops_lie_inside_and_are_about_square_in_the_true_picture(aspect):
    left, top, width, height = boxes(copies(ramps(), aspect=aspect, size=16, crop_area=0.2))
    assert min(left.min(), top.min()) > -0.01
    assert max((left + width).max(), (top + height).max()) < 1.01
    for values, ends in ((width * aspect / height, (3 / 4, 4 / 3)), (width * height, (0.2, None))):
        assert values.min().item() == pytest.approx(ends[0], abs=0.04)
        assert ends[1] is None or values.max().item() == pytest.approx(ends[1], abs=0.04)
    assert max(left.max(), top.max()) > 0.4


def test_a_crop_is_torchvision_s_of_the_same_box():
    crops = copies(ramps(), 20, size=16, crop_area=0.3)
    for crop, box in zip(crops, torch.stack(boxes(crops), 1), strict=True):
        left, top, width, height = (box * 64).round().clamp(0, 64).int().tolist()
        extent = [min(height, 64 - top), min(width, 64 - left)]
        theirs = resized_crop(ramps(), top, left, *extent, [16, 16])
        assert (crop.float() - theirs).abs().mean() < 4  # a pixel of ramp: their box is rounded


@pytest.mark.parametrize("size", [2, 5, 33])
def test_everything_together_at_awkward_sizes(size):
    chances = dict.fromkeys(("flip", "vertical_flip", "noise", "blur", "tone", "colour"), 1)
    picture = torch.from_numpy(noise(3, size, size))
    changed = copies(picture, 12, crop_area=0.5, shift=1, rand_augment=9, erase=1, **chances)
    assert len(kinds(changed)) > 9


def mix(**settings):
    """Picture n is white in channel n alone, so a channel's mean is that picture's share."""
    pixels = (255 * torch.eye(3))[:, :, None, None].repeat(1, 1, 16, 16).to(torch.uint8)
    return [Augmentation(**settings).mixed(pixels, torch.arange(3), 3) for _ in range(100)]


def is_blended(batch):
    return bool(((batch.pixels > 0) & (batch.pixels < 255)).any())


@pytest.mark.parametrize(
    ("settings", "blended"),
    [({"mixup": 1}, 100), ({"cutmix": 1}, 0), ({"mixup": 1, "cutmix": 1}, 50)],
)
def test_a_mixture_s_shares_are_those_of_its_pixels(settings, blended):
    mixed = mix(**settings)
    for pixels, labels, mixture in mixed:
        torch.testing.assert_close(mixture, pixels.mean((2, 3)) / 255)
        assert torch.equal(mixture[range(3), labels], mixture.amax(1))
        assert (mixture > 0).sum(1).max() <= 2
    assert sum(map(is_blended, mixed)) == pytest.approx(blended, abs=15 * (blended == 50))


@pytest.mark.parametrize("alpha", [0.2, 4])
def test_mixup_s_shares_spread_as_beta_does(alpha):
    shares = [batch.soft_labels[0, 0].item() for batch in mix(mixup=alpha)]
    assert np.var(shares) == pytest.approx(1 / (8 * alpha + 4), rel=0.35)
