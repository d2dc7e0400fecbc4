"""The range of each option."""

from math import nan

import pytest

from tests.datamodules.image.albums import data, refused

RANGES = {
    "size": ([2], [1]),
    "crop": ([1, None], [0, 1.1, nan]),
    "max_pixels": ([1], [0]),
    "max_per_class": ([1, None], [0]),
    "max_memory_mb": ([0], [-1]),
    "batch_size": ([1], [0]),
    "eval_batch_size": ([1], [0]),
    "val_fraction": ([0.99], [0, 1]),
    "max_held_out": ([1], [0]),
    "num_workers": ([0], [-1]),
}
CHANCES = ("flip", "vertical_flip", "noise", "blur", "tone", "colour")
AUGMENT_RANGES = {
    **dict.fromkeys(CHANCES, ([0, 1], [-0.1, 1.1, nan])),
    "crop_area": ([1, None], [0, -1, 1.1]),
    "shift": ([0, 3], [-1, 4]),
    "erase": ([0, 4], [-1, 5]),
    "rand_augment": ([0, 30, None], [-1, 31]),
    "mixup": ([0, 9], [-1, nan]),
    "cutmix": ([0, 9], [-1]),
    "alternate_flips": ([False], [True]),
}


@pytest.mark.parametrize("name", RANGES)
def test_an_option_s_range(name):
    sound, wrong = RANGES[name]
    for value in sound:
        data(**{name: value})
    for value in wrong:
        with refused(f"--data.{name} must"):
            data(**{name: value})


@pytest.mark.parametrize("name", AUGMENT_RANGES)
def test_an_augmentation_s_range(name):
    sound, wrong = AUGMENT_RANGES[name]
    for value in sound:
        assert getattr(data(augment={name: value}).augment, name) == value
    for value in wrong:
        with refused(f"--data.augment.{name} "):
            data(augment={name: value})
