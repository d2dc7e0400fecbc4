"""A short schedule for the whitened network on CIFAR-10."""

import os
import shutil
from pathlib import Path
from typing import Any

from PIL import Image

from benchmarks.ours import fitting
from leyden.datamodules.folders import data_folder
from leyden.datamodules.image import ImageData


def write_pictures(folder: str) -> None:
    """Write class folders of JPEG files, with validation pictures held out as the recipes do.

    They are those of cifar10-jpeg in the data folder, or else made from the official files.
    """
    copy = data_folder() / "cifar10-jpeg"
    data = ImageData(root=copy) if copy.is_dir() else ImageData(dataset="cifar10")
    for split in ("train", "val"):
        listing = data.store(split).listing
        for row, label in enumerate(listing.labels):
            path = Path(folder, split, label, f"{row:05}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            if listing.pixels is None:
                shutil.copyfile(listing.path(row), path)
            else:
                Image.fromarray(listing.pixels[row]).save(path)
    os.sync()  # or the first run would compete with the writing


def train(pictures: str, steps: int, **changes: Any) -> dict[str, Any]:
    flags = {"config": "image/cifar10-quick.yaml", "data.root": pictures, **fitting.length(steps)}
    found = fitting.timed({**flags, "model.flip_average": "false", **changes})
    return found | {"value": found["seconds"], "score": found["scores"]["val/top1"]}
