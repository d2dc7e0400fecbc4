"""Drawing paths through a graph."""

from lxml import html

from leyden import exhibits
from leyden.exhibits import Paths, Route, Routes
from leyden.reports import exhibit_html

ROUTE = Route(0.5, ["<b>a</b>", "b", "c"], ["<i>r</i>", "s"], [False, True])
PATHS = Paths("Why", [Routes("<script>x</script>", [ROUTE])])


def test_paths_survive_being_saved():
    assert exhibits.from_plain(exhibits.to_plain(PATHS)) == PATHS


def test_names_stay_text_and_arrows_point_from_head_to_tail():
    figure = html.fromstring(exhibit_html.render(PATHS))
    assert not figure.xpath("//b | //i | //script")
    words = figure.find_class("word")
    assert [each.text for each in words] == ROUTE.nodes
    first, middle, last = (float(each.get("x")) for each in words)
    tips = [float(each.get("d")[1:].split()[0]) for each in figure.find_class("head")]
    assert first < tips[0] < middle < tips[1] < last
    assert max(abs(tip - middle) for tip in tips) < 15
