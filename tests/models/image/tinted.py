"""Pictures that even a random network can tell apart, and a tiny transformer to probe."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from PIL import Image

from leyden.models.image import zoo

TINTS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}
AUTO = ["--config=image/auto.yaml", "--model.network=test_vit", "--model.linear_probe=true"]
AUTO += [
    "--model.pool_patches=true",
    "--data.size=32",
    "--data.interpolation=bicubic",
    "--trainer.enable_progress_bar=false",
]


def tinted(path, names, seed, strength=110):
    """Write coarse noise, brighter in each channel that is named."""
    values = np.random.default_rng(seed).integers(140, size=(4, 4, 3))
    values += strength * sum((np.array(TINTS[name]) for name in names), np.zeros(3, int))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values.astype(np.uint8)).resize((32, 32), Image.Resampling.BILINEAR).save(path)


def folders(root, counts, strength=110):
    for name, count in counts.items():
        for n in range(count):
            tinted(
                f"{root}/{name}/{n}.png",
                [name],
                [*f"{name}{Path(root).name}".encode(), n],
                strength,
            )
    return Path(root)


def table(root, split, count, strength=110):
    """Write pictures with any of the tints, or none, and return each one's."""
    random = np.random.default_rng(list(split.encode()))
    labels = [[name for name in TINTS if random.random() < 0.4] for _ in range(count)]
    for n, own in enumerate(labels):
        tinted(f"{root}/{split}/{n:03}.png", own, [*split.encode(), n], strength)
    rows = [f"{split}/{n:03}.png,{';'.join(own)}\n" for n, own in enumerate(labels)]
    Path(root, f"{split}.csv").write_text("".join(["image,labels\n", *rows]))
    return labels


def probing(folder="."):
    """Return the flags of a probe. Its weights are for another size, as published ones are."""
    path = Path(folder, "vit.safetensors").absolute()
    if not path.exists():
        torch.manual_seed(0)
        safetensors.torch.save_file(zoo.find("test_vit", 64).build(10).state_dict(), path)
    return [*AUTO, f"--model.weights_file={path}"]
