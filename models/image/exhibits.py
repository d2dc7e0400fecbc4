"""What a pass shows: its confusion matrix, and its worst mistakes with their pictures."""

import io
from collections import Counter
from pathlib import PurePath

from leyden.exhibits import Exhibit, Gallery, Heatmap, Heatmaps, Picture
from leyden.models.image.evaluation import Mistake, Results

_MOST_CLASSES = 20


def of_pass(results: Results) -> list[Exhibit]:
    worst = [
        _picture(results, each) for each in results.mistakes if each.name in results.thumbnails
    ]
    matrix = Heatmaps("Confusion matrix", [_confusion(results)])
    return [matrix, Gallery("Worst mistakes", worst)] if worst else [matrix]


def _confusion(results: Results) -> Heatmap:
    """Of many classes, keep those in the commonest confusions, and sum the other columns."""
    pairs, count = results.pairs, len(results.classes)
    confused = sorted((pair for pair in pairs if pair[0] != pair[1]), key=lambda x: (-pairs[x], x))
    wanted = dict.fromkeys([*(each for pair in confused for each in pair), *range(count)])
    kept = sorted(list(wanted)[:_MOST_CLASSES])
    names = [results.classes[each] for each in kept]
    values: list[list[float]] = [[pairs[true, predicted] for predicted in kept] for true in kept]
    caption = "Pictures, shaded by their share of the true class."
    if len(kept) < count:
        totals: Counter[int] = Counter()
        for (true, _), pictures in pairs.items():
            totals[true] += pictures
        values = [[*row, totals[true] - sum(row)] for true, row in zip(kept, values, strict=True)]
        caption += f" These are the {len(kept)} most confused of {count:,} classes."
    columns = names if len(kept) == count else [*names, "(any other)"]
    return Heatmap(caption, names, columns, values, "true class", "predicted class", by_row=True)


def _picture(results: Results, mistake: Mistake) -> Picture:
    png = io.BytesIO()
    results.thumbnails[mistake.name].save(png, "PNG")
    label, predicted = results.classes[mistake.label], results.classes[mistake.predicted]
    lines = [
        f"{label} taken for {predicted}",
        f"P({label}) = {mistake.probability:.3f}",
        "/".join(PurePath(mistake.name).parts[-2:]),
    ]
    return Picture(png.getvalue(), "\n".join(lines))
