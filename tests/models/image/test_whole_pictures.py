"""The auto recipe learns what a mirror or a crop would remove."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import leyden

ARROW = np.array([(-1, 0), (0, -0.8), (0, -0.3), (1, -0.3), (1, 0.3), (0, 0.3), (0, 0.8)])


def drawn(kind, label, random):
    """An arrow anywhere in a square, or a disc or a cross at either end of a strip."""
    ground = random.integers(256, size=3)
    colour = tuple(((ground + random.integers(70, 186, size=3)) % 256).tolist())
    picture = Image.new("RGB", (64 if kind == "arrows" else 192, 64), tuple(ground.tolist()))
    pen, radius = ImageDraw.Draw(picture), random.uniform(16, 26)
    x, y = random.uniform(radius, 64 - radius, size=2)
    x += 128 * random.integers(2) * (kind == "strips")
    if kind == "arrows":
        corners = ARROW * (radius * (1 - 2 * label), radius) + (x, y)
        pen.polygon(corners.flatten().tolist(), colour)
    elif label:
        pen.circle((x, y), radius, colour)
    else:
        pen.line((x - radius, y, x + radius, y), colour, 9)
        pen.line((x, y - radius, x, y + radius), colour, 9)
    noisy = np.asarray(picture) + random.normal(0, 8, (*picture.size[::-1], 3))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def write(kind, counts):
    random = np.random.default_rng(0)
    for split, count in counts.items():
        for n in range(2 * count):
            Path(kind, split, str(n % 2)).mkdir(parents=True, exist_ok=True)
            drawn(kind, n % 2, random).save(f"{kind}/{split}/{n % 2}/{n}.png")
    return kind


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("pretrained", [True, False])
@pytest.mark.parametrize("kind", ["arrows", "strips"])
def test_it_is_learnt_with_no_flag(kind, pretrained):
    settings = {"data.root": write(kind, {"train": 30, "test": 20})}
    try:
        run = leyden.fit(
            "image/auto.yaml", settings | ({} if pretrained else {"model.pretrained": False})
        )
    except leyden.UserError as error:
        if "could not be fetched" in str(error):
            pytest.skip("the model hub cannot be reached")
        raise
    assert run.test()["test/top1"] >= 0.95
