"""CIFAR-10: a short schedule for the whitened network, and the auto recipe on a little of it."""

import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

import leyden
from benchmarks.ours import fitting
from leyden.datamodules.folders import data_folder
from leyden.datamodules.image import ImageData
from leyden.datamodules.image.listing import Listing


def write_pictures(folder: str) -> None:
    """Write class folders of JPEG files, with validation pictures held out as the recipes do.

    They are those of cifar10-jpeg in the data folder, or else made from the official files.
    """
    data = _cifar10()
    for split in ("train", "val"):
        listing = data.store(split).listing
        _write(Path(folder, split), listing, range(len(listing)))


def write_few_pictures(folder: str) -> None:
    """Write 100 training pictures of each class, and 2,000 test pictures."""
    data = _cifar10(max_per_class=100)
    train, test = (data.store(split).listing for split in ("train", "test"))
    _write(Path(folder, "train"), train, range(len(train)))
    _write(Path(folder, "test"), test, Random(0).sample(range(len(test)), 2000))
    # So that no clock counts the download.
    fitting.command("check", {"config": "image/auto.yaml", "data.root": folder})


def _cifar10(**settings: Any) -> ImageData:
    copy = data_folder() / "cifar10-jpeg"
    return ImageData(root=copy if copy.is_dir() else None, dataset="cifar10", **settings)


def _write(folder: Path, listing: Listing, rows: Iterable[int]) -> None:
    for row in rows:
        path = folder / listing.labels[row] / f"{row:05}.jpg"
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


def auto(pictures: str) -> dict[str, Any]:
    """Return the test accuracy of the auto recipe, and the seconds of its whole fit."""
    settings = {"data.root": pictures, "wandb.mode": "disabled"}
    began = time.perf_counter()
    run = leyden.fit("image/auto.yaml", settings, run_dir="run")
    seconds = time.perf_counter() - began
    return {"value": run.test()["test/top1"], "seconds": seconds}
