"""Drawing a heatmap."""

import math
from dataclasses import replace

from leyden.exhibits import Heatmap
from leyden.reports.markup import Html, is_number, number, svg, tag, text_width

_FONT, _LONGEST_LABEL = 11, 24
_MOST_A_SIDE = 64
_MIN_OPACITY = 0.01  # a fainter cell would only add bytes


def draw(heatmap: Heatmap) -> Html:
    totals = [sum(x for x in row if is_number(x) and math.isfinite(x)) for row in heatmap.values]
    heatmap = _cropped(heatmap)
    rows, columns = ([_short(x) for x in names] for names in (heatmap.rows, heatmap.columns))
    values = [
        {at: x for at, x in enumerate(row) if is_number(x) and math.isfinite(x)}
        for row in heatmap.values
    ]
    every = [x for row in values for x in row.values()]
    counts = all(isinstance(x, int) for x in every)
    digits = max((len(str(x)) for x in every), default=1)
    side = max(30, 8 * digits + 8) if counts else 15
    left = 26 + max((text_width(x, _FONT) for x in rows), default=0)
    slant = 0.71 * max((text_width(x, _FONT) for x in columns), default=0)
    top, width, height = 30 + slant, side * len(columns), side * len(rows)

    parts = [tag("rect", x=left, y=top, width=width, height=height, class_="grid")]
    parts.append(tag("text", heatmap.column_axis, x=left + width / 2, y=11, text_anchor="middle"))
    turned = f"translate(11 {top + height / 2:.1f}) rotate(-90)"
    parts.append(tag("text", heatmap.row_axis, transform=turned, text_anchor="middle"))
    for at, label in enumerate(columns):
        turned = f"translate({left + (at + 0.5) * side:.1f} {top - 5:.1f}) rotate(-45)"
        parts.append(tag("text", label, transform=turned, class_="ink"))
    low, high = min([0, *every]), max([0, *every])
    for place, (label, row) in enumerate(zip(rows, values, strict=False)):
        y = top + place * side
        line = y + side / 2 + 4
        parts.append(tag("text", label, x=left - 6, y=line, text_anchor="end", class_="ink"))
        floor, span = (0, totals[place]) if heatmap.by_row else (low, high - low)
        for at, value in row.items():
            x, shade = left + at * side, (value - floor) / (span or 1)
            if shade >= _MIN_OPACITY:
                square = {"x": x, "y": y, "width": side, "height": side, "opacity": f"{shade:.2f}"}
                parts.append(tag("rect", tag("title", number(value)), **square, class_="cell"))
            if counts and value:
                kind = "on-dark" if shade > 0.65 else "ink"
                middle = x + side / 2
                parts.append(
                    tag("text", value, x=middle, y=line, text_anchor="middle", class_=kind)
                )
    size = (max(left + width + slant, 200), top + height + 2)
    drawing = svg(*size, heatmap.caption, *parts, width=size[0], class_="c0")
    return tag("figure", drawing, tag("figcaption", heatmap.caption), class_="card drawing scrolls")


def _cropped(heatmap: Heatmap) -> Heatmap:
    most, height, width = _MOST_A_SIDE, len(heatmap.rows), len(heatmap.columns)
    if max(height, width) <= most:
        return heatmap
    return replace(
        heatmap,
        caption=f"{heatmap.caption} This is a corner of {height:,} rows and {width:,} columns.",
        rows=heatmap.rows[:most],
        columns=heatmap.columns[:most],
        values=[row[:most] for row in heatmap.values[:most]],
    )


def _short(label: object) -> str:
    text = str(label)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
