"""Drawing a dependency tree as arcs over its sentence, each from a head to its dependent."""

from itertools import accumulate

from leyden.exhibits import Tree
from leyden.reports.markup import Html, svg, tag, text_width

_RISE, _BEND, _ASIDE = 22, 9, 5


def draw(tree: Tree) -> Html:
    """Return a figure in which wrong arcs are red and dashed."""
    words = zip(tree.words, tree.tags, strict=True)
    widths = [max(text_width(word, 14), text_width(kind, 11)) + 12 for word, kind in words]
    for at, (head, label) in enumerate(zip(tree.heads, tree.labels, strict=True)):
        for end in (at, head - 1) if abs(head - 1 - at) == 1 and 0 < head <= len(widths) else (at,):
            widths[end] = max(widths[end], text_width(label, 11) + 20)  # room for the label
    middles = [end - width / 2 for end, width in zip(accumulate(widths), widths, strict=True)]
    levels = _levels(tree.heads)
    base = 12.0 + _RISE * (max(levels.values(), default=0) + 1)

    arcs, texts = [], []
    for at, x in enumerate(middles):
        if at in levels:
            source = middles[tree.heads[at] - 1]
            way = 1 if x > source else -1
            start, y = source + way * _ASIDE, base - _RISE * levels[at]
            line = (
                f"M{start:.1f} {base}V{y + _BEND}q0 {-_BEND} {way * _BEND} {-_BEND}"
                f"H{x - way * _BEND:.1f}q{way * _BEND} 0 {way * _BEND} {_BEND}V{base - 5}"
            )
        else:
            start, y = x, 10.0
            line = f"M{x:.1f} {y}V{base - 5}"
        colour = "wrong" if tree.wrong[at] else "c0"
        point = tag("path", d=f"M{x:.1f} {base}l-3.5 -7h7z", class_="head")
        arcs.append(tag("g", tag("path", d=line), point, class_=f"arc {colour}"))
        texts += [
            tag("text", tree.labels[at], x=(start + x) / 2, y=y + 4, class_=f"label {colour}"),
            tag("text", tree.words[at], x=x, y=base + 17, class_="word"),
            tag("text", tree.tags[at], x=x, y=base + 33),
        ]
    width, sentence = float(sum(widths)), " ".join(tree.words)
    drawing = svg(width, base + 38, sentence, *arcs, *texts, width=width, text_anchor="middle")
    return tag("figure", drawing, class_="card drawing scrolls")


def _levels(heads: list[int]) -> dict[int, int]:
    """Put each word's arc above every shorter one that it overlaps. A root has none."""
    spans = {
        at: (min(at, head - 1), max(at, head - 1))
        for at, head in enumerate(heads)
        if 0 < head <= len(heads) and head - 1 != at
    }
    levels: dict[int, int] = {}
    for at in sorted(spans, key=lambda each: spans[each][1] - spans[each][0]):
        first, last = spans[at]
        under = (levels[x] for x in levels if spans[x][0] < last and first < spans[x][1])
        levels[at] = 1 + max(under, default=0)
    return levels
