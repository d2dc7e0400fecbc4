"""The sections of a comparison that show test scores, their differences, and where those arise."""

import math
from collections.abc import Sequence

import numpy as np

from leyden.errors import UserError
from leyden.reports import components, paper_table
from leyden.reports.markup import Html, joined, like, number, section, svg, table, tag
from leyden.reports.results import Contrast, Results, Row
from leyden.statistics import formulas
from leyden.statistics.bootstrap import CONFIDENCE

_ITEMS, _ROWS_WITH_ITEMS, _LONGEST_TEXT = 10, 4, 600
_WIDTH, _HEIGHT = 180, 16


def sections(results: Results) -> Html:
    """Return nothing if no run has been tested."""
    if results.split != "test":
        return Html()
    try:
        head, rows = paper_table.typeset(results)
        items = [_items(results, at) for at in range(1, len(results.rows))[:_ROWS_WITH_ITEMS]]
    except UserError as error:  # the rest of the page is still worth having
        return section("Test scores", components.problems([str(error)]))
    scores = section(
        "Test scores",
        components.problems(results.left_out()),
        table(head, rows, numeric=range(2, len(head))),
        tag("p", paper_table.caption(results), class_="faint"),
    )
    return joined([scores, _differences(results), *items])


def _differences(results: Results) -> Html:
    first, rows = results.rows[0], []
    for each in results.contrasts:
        score, (difference, low, high, p) = first.mean(each.metric) or 0.0, each.found
        rows.append(
            [
                results.rows[each.row].label,
                each.metric,
                like(score, difference, "+"),
                " to ".join(like(score, end, "+") for end in (low, high)),
                _drawn(each, [x for x in results.contrasts if x.metric == each.metric]),
                *(p, each.p_holm, "yes" if each.is_significant else "no"),
            ]
        )
    head = ["runs", "metric", "difference", f"{CONFIDENCE:.0%} interval", "", "p", "Holm's p"]
    shown = table([*head, "significant"], rows, numeric=(2, 3))
    remark = f"{paper_table.method(results)} The intervals are not corrected."
    parts = (shown, tag("p", remark, class_="faint")) if rows else ()
    return section("Differences", *parts, note=f"from {first.label}")


def _drawn(contrast: Contrast, on_its_scale: Sequence[Contrast]) -> Html:
    """Return the interval as a bar, with a dashed line for no difference."""
    reach = max(abs(x) for each in on_its_scale for x in each.found[:3]) or 1.0
    if not math.isfinite(reach):
        return Html()
    middle, low, high = (_WIDTH / 2 + x / reach * (_WIDTH / 2 - 5) for x in contrast.found[:3])
    bar = tag(
        "g",
        tag("path", d=f"M{low:.1f},{_HEIGHT / 2}H{high:.1f}", class_="curve"),
        tag("circle", cx=middle, cy=_HEIGHT / 2, r=3),
        class_="c0" if contrast.is_significant else "rest",
    )
    zero = tag("path", d=f"M{_WIDTH / 2},0V{_HEIGHT}", class_="best")
    return svg(_WIDTH, _HEIGHT, f"The difference in {contrast.metric}", zero, bar, width=_WIDTH)


def _items(results: Results, at: int) -> Html:
    """Show the items that move a score most, between the first runs of two rows."""
    sides: tuple[Row, Row] = results.rows[0], results.rows[at]
    if not (metrics := [each.metric for each in results.contrasts if each.row == at]):
        return Html()
    tests = [side.tests[0] for side in sides]
    unit, metric = next(
        (unit, name)
        for unit, tally in tests[0].tallies.items()
        for name in tally.statistics
        if name in metrics
    )
    tallies = [test.tallies[unit] for test in tests]
    (before, sizes), (after, _) = (formulas.of_each_item(x.statistics[metric]) for x in tallies)
    change = (after - before) * sizes
    # Half for each side, or the better one's gains would hide what it has lost.
    worse, better = (
        [row for row in np.argsort(x, stable=True)[: _ITEMS // 2] if x[row] < 0]
        for x in (change, -change)
    )
    chosen = [*better, *worse]
    first, second = (
        test.examples(unit, tally.places[chosen].tolist())
        for test, tally in zip(tests, tallies, strict=True)
    )
    rows = [
        [
            *map(_cut, (*one, other.prediction)),
            f"{number(float(before[row]))} → {number(float(after[row]))}",
        ]
        for row, one, other in zip(chosen, first, second, strict=True)
    ]
    names = [side.runs[0].name for side in sides]
    head = ["input", "reference", *names, metric]
    if not any(each.reference for each in first):
        head, *rows = ([x[0], *x[2:]] for x in (head, *rows))
    title = f"Where {names[1]} differs most from {names[0]}"
    return section(title, table(head, rows, numeric=[len(head) - 1]), note="gains, then losses")


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
