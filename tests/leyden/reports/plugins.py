"""Tasks from outside Leyden that have things to show."""

import io
import random

import numpy as np
import torch
from PIL import Image

from leyden.exhibits import Gallery, Heatmap, Heatmaps, Picture, Table, Tree, Trees
from tests.plugins import REGRESSION, Regression

MARKUP = '<b>x</b>"&amp;'


def every_kind(step=0, text=MARKUP):
    png = io.BytesIO()
    Image.new("RGB", (4, 4), (255, 0, 255)).save(png, "PNG")
    tree = Tree([text, "barks"], [text, "VERB"], [2, 0], [text, "root"], [True, False])
    grid = Heatmap(text, [text, "b"], [text, "b"], [[3, 1], [0, 2]], text, text, by_row=True)
    return [
        Table("Seen", ["step", text], [[step, text], ["none", 0.25]]),
        Trees("Parses", [tree]),
        Heatmaps(text, [grid]),
        Gallery("Worst mistakes", [Picture(png.getvalue(), text)]),
    ]


class Showing(Regression):
    """Draws from every generator, as a careless plugin might."""

    def exhibits(self):
        torch.rand(1), np.random.rand(), random.random()
        return every_kind(np.int64(self.global_step))


class Sampling(Regression):
    def sample_outputs(self):
        return [{"input": MARKUP}, {"input": "b", "step": str(self.global_step)}]


class Broken(Regression):
    def exhibits(self):
        raise KeyError("on purpose")


def fit(name):
    """Return a command whose second validation, at step 8, is its best."""
    scripted = f"--model.val_losses={[5.0] * 4 + [1.0] * 4 + [3.0] * 4}"
    return ["fit", f"--model={__name__}.{name}", *REGRESSION[1:], scripted, "--run_dir=run"]
