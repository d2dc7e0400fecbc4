"""What a pass shows: its scores by class, its confusion matrix, and its worst mistakes."""

import io
from collections import Counter
from pathlib import PurePath

from PIL import Image

from leyden.exhibits import Exhibit, Gallery, Heatmap, Heatmaps, Picture, Table, of_samples
from leyden.models.image import analysis
from leyden.models.image.evaluation import Mistake, Results
from leyden.models.image.multi_label import MultiLabelResults

_MOST_CLASSES, _MOST_ROWS, _MOST_NAMED = 20, 100, 10


def of_pass(results: Results | MultiLabelResults) -> list[Exhibit]:
    header, *rows = analysis.by_class(results)
    shown = [rows[at] for at in _weakest(results, _MOST_ROWS)]
    scores = Table("Scores by class, from the lowest recall", [*map(str, header)], shown)
    if isinstance(results, MultiLabelResults):
        return [scores, *of_samples(results.samples())]
    worst = [
        _picture(results, each) for each in results.mistakes if each.name in results.thumbnails
    ]
    matrix = Heatmaps("Confusion matrix", [_confusion(results)])
    return [scores, matrix, *([Gallery("Worst mistakes", worst)] if worst else [])]


def found_by_class(results: Results | MultiLabelResults) -> str:
    """Say how many pictures of each class were recognised, starting with the lowest share."""
    counts, recalls = (results.columns[x].tolist() for x in ("pictures", "recall"))
    weakest = _weakest(results, _MOST_NAMED + 1)
    parts = [
        f"{results.classes[x]} {round(recalls[x] * counts[x]):,} of {counts[x]:,}" for x in weakest
    ]
    return ", ".join(parts[:_MOST_NAMED] + ["..."] * (len(parts) > _MOST_NAMED))


def captioned(picture: Image.Image, lines: list[str]) -> Picture:
    png = io.BytesIO()
    picture.save(png, "PNG")
    return Picture(png.getvalue(), "\n".join(lines))


def short_name(path: str) -> str:
    return "/".join(PurePath(path).parts[-2:])


def _weakest(results: Results | MultiLabelResults, most: int) -> list[int]:
    """Return the classes that have pictures, by their recall."""
    recall = results.columns["recall"]
    present = recall.isfinite().nonzero()[:, 0]
    return present[recall[present].argsort(stable=True)][:most].tolist()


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
    label, predicted = results.classes[mistake.label], results.classes[mistake.predicted]
    lines = [
        f"{label} taken for {predicted}",
        f"P({label}) = {mistake.probability:.3f}",
        short_name(mistake.name),
    ]
    return captioned(results.thumbnails[mistake.name], lines)
