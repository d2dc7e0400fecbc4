"""What a task shows of an evaluation, in forms that a report and W&B can both draw."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Tree:
    """A sentence's dependencies. Heads count words from 1, and 0 is the root.

    Attributes:
        wrong: For each word, whether its head or label differs from the gold one.
    """

    words: list[str]
    tags: list[str]
    heads: list[int]
    labels: list[str]
    wrong: list[bool]


@dataclass(frozen=True)
class Trees:
    """Parsed sentences."""

    title: str
    trees: list[Tree]


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers under named columns."""

    title: str
    columns: list[str]
    rows: list[list[str | float]]


@dataclass(frozen=True)
class Heatmap:
    """A grid of numbers, a list for each row. Whole numbers are also printed in their cells.

    Attributes:
        row_axis: What the rows are, such as `true class`.
        column_axis: What the columns are.
        by_row: Shade a cell by its share of its row, not by its place between the extremes.
    """

    caption: str
    rows: list[str]
    columns: list[str]
    values: list[list[float]]
    row_axis: str = ""
    column_axis: str = ""
    by_row: bool = False


@dataclass(frozen=True)
class Heatmaps:
    """Attention maps, a confusion matrix and the like."""

    title: str
    maps: list[Heatmap]


@dataclass(frozen=True)
class Picture:
    """A small PNG file, and a caption of one or more lines."""

    png: bytes
    caption: str


@dataclass(frozen=True)
class Gallery:
    """Captioned pictures."""

    title: str
    pictures: list[Picture]


@dataclass(frozen=True)
class Route:
    """A weighted path through a graph, with a link between each node and the next.

    Attributes:
        backward: For each link, whether it points from the later node to the earlier.
    """

    weight: float
    nodes: list[str]
    links: list[str]
    backward: list[bool]


@dataclass(frozen=True)
class Routes:
    """Paths that belong together, such as those to one answer."""

    caption: str
    routes: list[Route]


@dataclass(frozen=True)
class Paths:
    """Groups of paths through a graph."""

    title: str
    groups: list[Routes]


Exhibit = Table | Trees | Heatmaps | Gallery | Paths


def of_samples(samples: Sequence[Mapping[str, str]]) -> list[Exhibit]:
    """Return a module's `sample_outputs()` as a table, or nothing if it has none."""
    columns = list(dict.fromkeys(label for sample in samples for label in sample))
    rows: list[list[str | float]] = [[each.get(x, "") for x in columns] for each in samples]
    return [Table("Samples", columns, rows)] if columns else []


def to_plain(exhibit: Exhibit) -> dict[str, Any]:
    """Return an exhibit as values that JSON can hold."""
    plain = {"kind": type(exhibit).__name__.lower(), **asdict(exhibit)}
    for picture in plain.get("pictures", ()):
        picture["png"] = base64.b64encode(picture["png"]).decode()
    return plain


def from_plain(plain: Mapping[str, Any]) -> Exhibit | None:
    """Undo `to_plain`. A kind that only a later release knows gives None."""
    title = plain["title"]
    match plain["kind"]:
        case "table":
            return Table(title, plain["columns"], plain["rows"])
        case "trees":
            return Trees(title, [Tree(**each) for each in plain["trees"]])
        case "heatmaps":
            return Heatmaps(title, [Heatmap(**each) for each in plain["maps"]])
        case "paths":
            groups = ((x["caption"], [Route(**y) for y in x["routes"]]) for x in plain["groups"])
            return Paths(title, [Routes(*each) for each in groups])
        case "gallery":
            pictures = plain["pictures"]
            return Gallery(
                title, [Picture(base64.b64decode(x["png"]), x["caption"]) for x in pictures]
            )
    return None
