import math
import re
from itertools import combinations
from pathlib import Path

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.exhibits import Heatmap, Table, Tree
from leyden.io.run_folder import RunFolder
from leyden.reports import arcs, charts, curves, heatmaps
from leyden.reports.axes import Axis
from tests.leyden.reports import pages, plugins


def test_exhibits_come_back_from_a_run_folder():
    folder = RunFolder(Path())
    folder.write_exhibits(3, [*plugins.every_kind(), Table("t", ["x"], [[math.nan], ["\udcff"]])])
    assert folder.read_exhibits() == (
        3,
        [*plugins.every_kind(), Table("t", ["x"], [[None], ["\udcff"]])],
    )


def test_a_long_curve_is_thinned_but_keeps_its_ends_and_spikes():
    curve = [(step, 2 + math.sin(step)) for step in range(20_000)]
    curve[777], curve[15_001] = (777, 9.0), (15_001, -4.0)
    assert {curve[0], curve[777], curve[15_001], curve[-1]} <= set(curves.downsample(curve, 300))
    figure = lxml.html.fromstring(charts.lines("x", [charts.Line("x", curve, "c0")]))
    drawn = pages.values(figure, figure.find(".//polyline"))
    assert len(drawn) <= 300
    assert (min(drawn), max(drawn)) == pytest.approx((-4, 9), abs=0.02)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False, width=32), min_size=1), st.booleans()
)
def test_an_axis_holds_its_values_and_its_labels_tell_the_truth(values, may_be_log):
    axis = Axis.over(values, may_be_log)
    assert all(-1e-6 <= axis.fraction(x) <= 1 + 1e-6 for x in [*values, *axis.ticks])
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8
    for value, label in axis.ticks.items():
        assert float(label.replace("k", "e3").replace("M", "e6")) == pytest.approx(value)


@pytest.mark.parametrize(("by_row", "shades"), [(True, [0.75, 0.25, 1]), (False, [1, 0.33, 0.67])])
def test_a_heatmap_shades_by_row_or_over_all(by_row, shades):
    grid = Heatmap("", ["a", "b"], ["c", "d"], [[3, 1], [0, 2]], by_row=by_row)
    cells = lxml.html.fromstring(heatmaps.draw(grid)).find_class("cell")
    assert [float(cell.get("opacity")) for cell in cells] == shades
    (x0, y0), (x1, y1), (x2, y2) = ((float(c.get("x")), float(c.get("y"))) for c in cells)
    assert x0 < x1 == x2
    assert y0 == y1 < y2


def test_arcs_run_from_head_to_dependent_and_never_lie_on_one_another():
    words, heads = [f"w{n}" for n in range(9)], [2, 4, 4, 0, 7, 7, 2, 4, 4]  # not projective
    wrong = [n == 6 for n in range(9)]
    figure = lxml.html.fromstring(arcs.draw(Tree(words, ["X"] * 9, heads, ["dep"] * 9, wrong)))
    middles = [float(word.get("x")) for word in figure.find_class("word")]
    spans = []
    for at, arc in enumerate(figure.find_class("arc")):
        line, point = (re.findall(r"-?[\d.]+", path.get("d")) for path in arc.iter("path"))
        assert float(point[0]) == middles[at]
        assert float(line[0]) == pytest.approx(middles[heads[at] - 1 if heads[at] else at], abs=6)
        assert ("wrong" in arc.classes) == wrong[at]
        spans += [(*sorted([at, heads[at] - 1]), line[2])] * bool(heads[at])
    assert len(spans) == 8
    for (a, b, height), (c, d, other) in combinations(spans, 2):
        assert height != other or b <= c or d <= a
