"""Drawing paths through a graph, one to a line, as names joined by labelled arrows."""

from leyden.exhibits import Route, Routes
from leyden.reports.markup import Html, svg, tag, text_width

_LINE, _WEIGHT, _GAP = 38, 46.0, 6


def draw(group: Routes) -> Html:
    """Return a figure in which heavier paths have thicker arrows."""
    lines = [_line(route, 24.0 + _LINE * at) for at, route in enumerate(group.routes)]
    width = max((end for _, end in lines), default=0.0)
    parts = (line for line, _ in lines)
    drawing = svg(
        width, _LINE * len(lines), group.caption, *parts, width=width, text_anchor="middle"
    )
    return tag("figure", drawing, tag("figcaption", group.caption), class_="card drawing scrolls")


def _line(route: Route, y: float) -> tuple[Html, float]:
    """Return a path's drawing, and where it ends."""
    parts, x = [tag("text", f"{route.weight:.2f}", x=_WEIGHT / 3, y=y + 4)], _WEIGHT
    hops = zip([*route.links, None], [*route.backward, False], route.nodes, strict=True)
    for link, backward, node in hops:
        width = text_width(node, 14)
        parts.append(tag("text", node, x=x + width / 2, y=y + 5, class_="word"))
        x += width + _GAP
        if link is not None:
            end = x + text_width(link, 11) + 24
            tip, back = (x, 8) if backward else (end, -8)
            line = f"M{tip + back:.1f} {y}H{end if backward else x:.1f}"
            thickness = 1 + 2.5 * min(1.0, max(0.0, route.weight))
            arrow = tag("path", d=line, stroke="currentColor", stroke_width=thickness)
            point = tag("path", d=f"M{tip:.1f} {y}l{back} -4.5v9z", class_="head")
            parts += [
                tag("g", arrow, point, class_="c0"),
                tag("text", link, x=(x + end) / 2, y=y - 7),
            ]
            x = end + _GAP
    return tag("g", *parts), x
