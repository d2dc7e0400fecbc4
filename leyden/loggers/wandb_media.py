"""A task's exhibits, as W&B's tables, images and pages."""

import io
import re
from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image

from leyden.exhibits import Exhibit, Gallery, Table

Draw = Callable[[Exhibit], str]


def from_exhibits(exhibits: Sequence[Exhibit], draw: Draw) -> dict[str, Any]:
    """Return what to log. `draw` makes a page of what W&B has no type for."""
    media: dict[str, Any] = {}
    for number, exhibit in enumerate(exhibits, 1):
        # W&B names files and artifacts after the key.
        name = "_".join(re.findall(r"[a-z0-9]+", exhibit.title.lower()))[:60] or str(number)
        key = f"exhibits/{name}"
        media[f"{key}_{number}" if key in media else key] = _to_wandb(exhibit, draw)
    return media


def _to_wandb(exhibit: Exhibit, draw: Draw) -> Any:
    import wandb

    if isinstance(exhibit, Table):
        return wandb.Table(list(exhibit.columns), list(exhibit.rows), allow_mixed_types=True)
    if isinstance(exhibit, Gallery):
        return [
            wandb.Image(Image.open(io.BytesIO(each.png)), caption=each.caption)
            for each in exhibit.pictures
        ]
    return wandb.Html(draw(exhibit), inject=False, data_is_not_path=True)
