"""The generated sample of shapes."""

import numpy as np

from leyden.datamodules.samples import shapes
from tests.datamodules.image.albums import classes, data


def test_the_sample_has_every_shape_in_every_split_and_no_leak(monkeypatch):
    monkeypatch.setenv("LEYDEN_CACHE", "cache")  # other tests must not get this small one
    monkeypatch.setattr(shapes, "PER_CLASS", {"train": 3, "val": 2, "test": 1})
    sample = data(dataset="sample", size=32)
    found = sample.check()
    rows, problems = found.rows, found.problems
    assert [row["pictures"] for row in rows] == [18, 12, 6]
    assert problems == []
    assert classes(sample) == ["circle", "cross", "ring", "square", "star", "triangle"]
    ring = sample.store("test").pixels([2])[0].permute(1, 2, 0)
    assert np.array_equal(ring, shapes.draw("ring", "test", 0))


def test_a_picture_depends_on_its_seed_alone():
    first, again, other = (shapes.draw("star", seed).tobytes() for seed in (0, 0, 1))
    assert first == again != other
