"""Building HTML in which text stays text: only what `tag` returns is trusted as markup."""

import html
import math
import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
MISSING = "\N{EN DASH}"
_LONG_CELL = 30  # may break inside a word, as a path or a relation's name must
_PART_SIZE = 600_000  # characters in a table, an exhibit or a section's charts


class Html(str):
    """Markup, which is not escaped again."""


def joined(parts: Iterable[object]) -> Html:
    return Html("".join(x if isinstance(x, Html) else html.escape(str(x)) for x in parts))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """Return an element. `class_` is `class`, and `text_anchor` is `text-anchor`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if name in ("img", "meta") else f"{joined(children)}</{name}>"
    return Html(f"<{name}{written}>{end}")


def fitting(items: Sequence[T], draw: Callable[[T], Html]) -> tuple[Html, int]:
    """Draw the first items until they fill one part of a page, and count those left out."""
    drawn, size = [], 0
    for item in items:
        if size >= _PART_SIZE:
            break
        drawn.append(draw(item))
        size += len(drawn[-1])
    return joined(drawn), len(items) - len(drawn)


def left_out(count: int, what: str, where: str) -> Html:
    """Return a remark on what a page has no room for, if there is any."""
    remark = f"{count:,} more {what} are left out; see {where}."
    return tag("p", remark, class_="faint") if count else Html()


def svg(
    width: float, height: float, label: str, /, *children: object, **attributes: object
) -> Html:
    box = f"0 0 {width:.0f} {height:.0f}"
    return tag("svg", *children, viewBox=box, role="img", aria_label=label, **attributes)


def section(title: str, *children: Html, note: str = "") -> Html:
    """Return a titled part of a page, or nothing if it would be empty."""
    if not any(children):
        return Html()
    return tag("section", tag("h2", title, tag("small", note) if note else ""), *children)


def collapsible(title: str, *children: Html) -> Html:
    return tag("details", tag("summary", title), *children) if any(children) else Html()


def table(
    columns: Sequence[object], rows: Sequence[Sequence[object]], numeric: Container[int] = ()
) -> Html:
    """Return a table. Columns of numbers, and those listed as `numeric`, align to the right."""
    if not rows:
        return Html()
    counted = {at for row in rows for at, cell in enumerate(row) if is_number(cell)}

    def kind(at: int, cell: object) -> str | None:
        if at in counted or at in numeric:
            return "number"
        return "long" if type(cell) is str and len(cell) > _LONG_CELL else None

    def line(name: str, cells: Sequence[object]) -> Html:
        kinds = (kind(at, cell) for at, cell in enumerate(cells))
        texts = (cell if isinstance(cell, str) else number(cell) for cell in cells)
        return tag("tr", *(tag(name, x, class_=k) for x, k in zip(texts, kinds, strict=True)))

    head = tag("thead", line("th", columns)) if columns else ""
    body, more = fitting(rows, lambda row: line("td", row))
    shown = tag("table", head, tag("tbody", body))
    return tag(
        "div", shown, left_out(more, "rows", "the folder's JSON files"), class_="card scrolls"
    )


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def number(value: Any) -> str:
    """Return a score with as many digits as the command line prints."""
    if not is_number(value):
        return MISSING if value is None else str(value)
    if isinstance(value, int):
        return f"{value:,}"
    if not math.isfinite(value) or (value and not 1e-3 <= abs(value) < 1e9):
        return f"{value:.3g}"
    return f"{value:,.2f}" if abs(value) >= 10 else f"{value:.4f}"


def like(score: float, value: float, sign: str = "") -> str:
    """Return a spread, a bound or a difference with as many decimals as its score has."""
    if 0 < abs(score) < 1e-3:
        return f"{value:{sign}.3g}"
    return f"{value:{sign},.{2 if abs(score) >= 10 else 4}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def text_width(text: str, size: float) -> float:
    """Return a generous guess in pixels, since the reader's font is not known."""
    wide = sum(unicodedata.east_asian_width(x) in "WF" or x in "MWmw@%" for x in text)
    return size * (0.62 * (len(text) - wide) + wide)


def _attribute(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else html.escape(str(value))
