"""Writing pictures of one grey each, and telling by that grey what the datamodule made of them."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from leyden import UserError
from leyden.datamodules.image import ImageData
from leyden.datamodules.stream import Seeded
from leyden.tasks.image.batches import class_names

PETS = {"cat/a.png": 1, "cat/b.png": 2, "dog/a.png": 3, "dog/b.png": 4}
LABELLED = [(1, "cat"), (2, "cat"), (3, "dog"), (4, "dog")]


def write(path, content, size=(4, 4)):
    """Write text, bytes, an array of pixels, or a picture of one grey."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif isinstance(content, int):
        Image.new("L", size, content).save(path)
    else:
        Image.fromarray(content).save(path)
    return path


def album(folder, files=PETS):
    for name, content in files.items():
        write(Path(folder, name), content)
    return Path(folder)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def noisy_album(folder, count=10):
    """Pictures of mixed sizes, in two classes."""
    return album(
        folder, {f"{'ab'[n % 2]}/{n}.png": noise(8 + n, 12, 3, seed=n) for n in range(count)}
    )


def data(root=None, **options):
    return ImageData(root=root, **{"size": 4, **options})


def whole(path, **options):
    """Validation is on the training pictures, so that nothing is held out of them."""
    return data(train_file=path, val_file=path, **options)


def classes(data):
    return class_names(data.vocabs)


def contents(data, *splits):
    """Return the grey and the class of each picture, from the batches that a model would get."""
    found = []
    for split in splits or ("train", "val"):
        for batch in data.evaluation_sets(split)[0].batches:
            names = [classes(data)[label] for label in batch.labels]
            found += zip(batch.pixels[:, 0, 0, 0].tolist(), names, strict=True)
    return sorted(found)


def batches(data, count, seed=0):
    stream = Seeded(data.train_batches(seed), seed)
    return [stream[number] for number in range(count)]


def notes(data):
    return "\n".join(data.check().problems)


@contextmanager
def refused(*words):
    with pytest.raises(UserError) as error:
        yield
    for word in words:
        assert word in str(error.value)
