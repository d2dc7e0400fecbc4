"""A task's exhibits, as parts of a page."""

import base64

from leyden.exhibits import Exhibit, Heatmaps, Paths, Picture, Table, Trees
from leyden.reports import arcs, heatmaps, page, routes
from leyden.reports.markup import Html, fitting, joined, left_out, section, table, tag
from leyden.reports.runs import Run


def sections(run: Run, whose: str = "") -> Html:
    """Return a section for each exhibit of a run's best validation."""
    step, exhibits = run.exhibits()
    note = ", ".join(filter(None, (whose, f"validation at step {step:,}" if step else "")))
    parts = []
    for each in exhibits:
        try:
            parts.append(section(each.title, render(each), note=note))
        except (TypeError, ValueError, IndexError) as error:  # it may be any plugin's
            run.problems.append(f"{run.folder.exhibits}: {each.title} is malformed ({error}).")
    return joined(parts)


def standalone_page(exhibit: Exhibit) -> Html:
    """Return a page of one exhibit, as W&B shows it."""
    return page.document(exhibit.title, render(exhibit))


def render(exhibit: Exhibit) -> Html:
    if isinstance(exhibit, Table):
        return table(exhibit.columns, exhibit.rows)
    key = Html()
    if isinstance(exhibit, Trees):
        (figures, more), layout = fitting(exhibit.trees, arcs.draw), "stack"
        if any(any(tree.wrong) for tree in exhibit.trees):
            key = tag("small", "A red, dashed arc has the wrong head or label.")
    elif isinstance(exhibit, Heatmaps):
        (figures, more), layout = fitting(exhibit.maps, heatmaps.draw), "row"
    elif isinstance(exhibit, Paths):
        (figures, more), layout = fitting(exhibit.groups, routes.draw), "stack"
    else:
        (figures, more), layout = fitting(exhibit.pictures, _picture), "gallery"
    shown = tag("div", figures, key, class_=layout) if figures else Html()
    return joined([shown, left_out(more, "figures", "exhibits.json")])


def _picture(picture: Picture) -> Html:
    source = f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"
    image = tag("img", src=source, alt=picture.caption)
    return tag("figure", image, tag("figcaption", picture.caption), class_="card")
