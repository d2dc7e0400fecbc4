"""Line and scatter charts, as inline SVG.

matplotlib took 0.4 s to import and 0.6 s to draw the 14 charts of one run, which every fit would
pay. These take milliseconds, and follow the page from light to dark.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leyden.reports import curves
from leyden.reports.axes import Axis
from leyden.reports.curves import Curve, Point
from leyden.reports.markup import Html, fitting, joined, left_out, number, svg, tag, text_width

_WIDTH, _HEIGHT, _TOP, _BOTTOM, _RIGHT = 290, 160, 10, 22, 14
_MAX_POINTS, _MAX_DOTS = 300, 24
_POINTS_IN_A_CHART, _MIN_POINTS = 4800, 10  # a sweep's hundreds of trials share them


@dataclass(frozen=True)
class Line:
    """A curve to draw.

    Attributes:
        colour: A class from `style.colour`.
        thin: Draw it faintly, as one of several behind their mean.
        spread: For each point, half the height of a band around it.
    """

    name: str
    points: Curve
    colour: str
    thin: bool = False
    spread: Sequence[float] = ()


class _PlotArea:
    """Two axes, in pixels."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self.x, self.y = x, y
        self.left = 8 + max(text_width(label, 11) for label in ["000", *y.ticks.values()])

    def pixel_x(self, x: float) -> float:
        return self.left + self.x.fraction(x) * (_WIDTH - self.left - _RIGHT)

    def pixel_y(self, y: float) -> float:
        return _TOP + (1 - self.y.fraction(y)) * (_HEIGHT - _TOP - _BOTTOM)

    def path(self, points: Iterable[Point]) -> str:
        return " ".join(f"{self.pixel_x(x):.1f},{self.pixel_y(y):.1f}" for x, y in points)

    def dot(self, point: Point, radius: float, hint: str, colour: str | None = None) -> Html:
        x, y = self.pixel_x(point[0]), self.pixel_y(point[1])
        return tag("circle", tag("title", hint), cx=x, cy=y, r=radius, class_=colour)

    def figure(self, title: str, note: str, marks: Iterable[Html], below: str = "") -> Html:
        rules = (f"M{self.left:.1f} {self.pixel_y(y):.1f}H{_WIDTH - _RIGHT}" for y in self.y.ticks)
        parts = [tag("path", d="".join(rules), class_="grid")]
        for y, label in self.y.ticks.items():
            parts += [tag("text", label, x=self.left - 6, y=self.pixel_y(y) + 4, text_anchor="end")]
        for x, label in self.x.ticks.items():
            parts += [tag("text", label, x=self.pixel_x(x), y=_HEIGHT - 5, text_anchor="middle")]
        scale = "log scale" if self.x.logarithmic or self.y.logarithmic else ""
        caption = tag("figcaption", title, tag("small", ", ".join(filter(None, (note, scale)))))
        drawing = svg(_WIDTH, _HEIGHT, title, *parts, *marks)
        return tag("figure", caption, drawing, below, class_="card")


def lines(
    title: str,
    shown: Sequence[Line],
    *,
    from_zero: bool = False,
    best_step: int | None = None,
    with_legend: bool = False,
    note: str = "",
) -> Html:
    """Return a chart of curves against the step, the first on top."""
    steps = [0, *(line.points[-1][0] for line in shown)]
    most = min(_MAX_POINTS, max(_MIN_POINTS, _POINTS_IN_A_CHART // len(shown)))
    drawn = [curves.downsample(line.points, most) for line in shown]
    values = [y for points in drawn for _, y in points] + [0.0] * from_zero
    # A log scale opens up the end of a falling curve, but would flatten a rising score's.
    falling = all(points[-1][1] <= points[0][1] for points in drawn)
    if not (y_axis := Axis.over(values, may_be_log=falling)).logarithmic:
        y_axis = Axis.over(values + [y for line in shown for _, y in _band_outline(line)])
    frame = _PlotArea(Axis.over(steps, whole=True), y_axis)
    marks = [_curve(frame, *both) for both in zip(shown, drawn, strict=True)]
    if best_step is not None and best_step <= max(steps):
        rule = f"M{frame.pixel_x(best_step):.1f} {_TOP}V{_HEIGHT - _BOTTOM}"
        marks.append(tag("path", d=rule, class_="best"))
    below = legend((line.name, line.colour) for line in shown) if with_legend else Html()
    return frame.figure(title, note, reversed(marks), below)


def scatter(title: str, dots: Sequence[tuple[float | str, float, str, str]]) -> Html:
    """Return a chart of `(x, y, name, colour)` dots, whose x are all numbers or all text."""
    names = sorted({x for x, *_ in dots if isinstance(x, str)})
    xs = [names.index(x) if isinstance(x, str) else x for x, *_ in dots]
    if names:
        room = max(2, 44 // len(names))
        labels = [x if len(x) <= room else f"…{x[1 - room :]}" for x in names]
        x_axis = Axis(-0.5, len(names) - 0.5, dict(enumerate(labels)))
    else:
        x_axis = Axis.over(xs, may_be_log=True, whole=all(isinstance(x, int) for x in xs))
    frame = _PlotArea(x_axis, Axis.over([dot[1] for dot in dots]))
    marks = [
        frame.dot((at, y), 4, f"{name}: {number(y)} at {x}", colour)
        for at, (x, y, name, colour) in zip(xs, dots, strict=True)
    ]
    return frame.figure(title, "", reversed(marks))


def legend(entries: Iterable[tuple[str, str]]) -> Html:
    return tag("div", *(legend_entry(name, colour) for name, colour in entries), class_="legend")


def legend_entry(name: str, colour: str) -> Html:
    """Return a name after a dot of its colour."""
    return tag("span", tag("span", class_=f"key {colour}"), name)


def grid(figures: Iterable[Html]) -> Html:
    inside, more = fitting(list(figures), Html)
    shown = tag("div", inside, class_="charts") if inside else Html()
    return joined([shown, left_out(more, "charts", "metrics.csv")])


def _curve(frame: _PlotArea, line: Line, points: Curve) -> Html:
    parts = [tag("title", line.name)]
    if line.spread:
        parts.append(
            tag(
                "polygon",
                points=frame.path(_band_outline(line, max(len(points), _MIN_POINTS))),
                class_="band",
            )
        )
    kind = "curve thin" if line.thin else "curve"
    parts.append(tag("polyline", points=frame.path(points), class_=kind))
    if len(points) <= (1 if line.thin else _MAX_DOTS):
        for x, y in points:
            parts.append(frame.dot((x, y), 2.4, f"{line.name}: {number(y)} at step {x:,}"))
    return tag("g", *parts, class_=line.colour)


def _band_outline(line: Line, most: int = _MAX_POINTS) -> Curve:
    """Return the way round a line's band: out along its top, and back along its bottom."""
    pairs = list(zip(line.points, line.spread, strict=False))
    top, bottom = ([(x, y + sign * half) for (x, y), half in pairs] for sign in (1, -1))
    return curves.downsample(top, most) + curves.downsample(bottom, most)[::-1]
