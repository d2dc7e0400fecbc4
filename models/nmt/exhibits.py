"""What a pass shows: a few translations, and where the decoder looked while writing them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, islice

from leyden.exhibits import Exhibit, Heatmap, Heatmaps, Table
from leyden.models.nmt.evaluation import Line
from leyden.models.nmt.selection import Way
from leyden.models.nmt.translate import TextTranslator, Trace
from leyden.tasks.nmt.batches import Direction, Route, pad_sentences

_ROWS, _MAPS, _MOST_MAPS = 6, 3, 12
_READABLE = range(6, 17)  # subwords of a source whose map is neither dull nor huge
_MOST_SUBWORDS = 32
_END = "</s>"
Lines = Mapping[Way, Sequence[Line]]


def of_pass(lines: Lines, translator: Callable[[Direction], TextTranslator]) -> list[Exhibit]:
    """Return the exhibits. The network must still have the weights that wrote the lines."""
    directions: Lines = {way: x for way, x in lines.items() if not isinstance(way, Route)}
    routes: Lines = {way: x for way, x in lines.items() if isinstance(way, Route)}
    straight: list[list[str | float]] = [
        [str(way), x.source, x.output, x.reference] for way, x in _few(directions, _ROWS)
    ]
    roundabout: list[list[str | float]] = [
        [str(way), x.source, x.last_input, x.output, x.reference] for way, x in _few(routes, _ROWS)
    ]
    tables = [
        Table("Translations", ["direction", "source", "translation", "reference"], straight),
        Table(
            "Through another language",
            ["route", "source", "via", "output", "reference"],
            roundabout,
        ),
    ]
    readable = {
        way: sorted(each, key=lambda x: not (x.trace and len(x.trace.source.ids) in _READABLE))
        for way, each in (directions or routes).items()
    }
    maps = []
    for way, line in _few(readable, _MAPS)[:_MOST_MAPS]:
        hop = Direction(way.via, way.target) if isinstance(way, Route) else way
        if line.trace and (found := attention_map(translator(hop), line.trace)):
            maps.append(found)
    return [*([Heatmaps("Attention", maps)] if maps else []), *(x for x in tables if x.rows)]


def attention_map(translator: TextTranslator, trace: Trace) -> Heatmap | None:
    """Replay a search's own subwords. Each row is the attention with which one was written."""
    subwords, network = translator.subwords, translator.network
    source, target = translator.direction
    device = network.output_bias.device
    read = pad_sentences([trace.source.ids], subwords.start(source)).to(device)
    written = pad_sentences([trace.output], subwords.start(target)).to(device)
    weights = network.attention_to_source(read, written[:, :-1], translator.langs)
    if weights is None:
        return None

    def labels(ids: list[int]) -> list[str]:
        copied = trace.source.texts
        return [copied.get(x) or subwords.piece(x).strip() for x in ids] + [_END]

    most = _MOST_SUBWORDS
    return Heatmap(
        caption=f"{translator.direction}: {translator.text(trace.output, trace.source)}",
        rows=labels(trace.output)[:most],
        columns=[f"<{source}>", *labels(trace.source.ids)][:most],
        values=[[round(x, 3) for x in row] for row in weights[0, :most, :most].tolist()],
        row_axis="translation",
        column_axis="source",
    )


def _few(lines: Lines, count: int) -> list[tuple[Way, Line]]:
    """Share some number of lines among the ways, giving each at least one."""
    shares = Counter(islice(cycle(lines), max(count, len(lines))))
    return [(way, line) for way, own in lines.items() for line in own[: shares[way]]]
