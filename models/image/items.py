"""A test's pictures as items to resample."""

from collections.abc import Iterable, Sequence

import torch

from leyden.models.image import metrics
from leyden.models.image.multi_label import MultiLabelResults
from leyden.models.image.scored import Scored
from leyden.statistics.items import Example, Items, Statistics, ratio


def of_classes(batches: Sequence[Scored], classes: list[str]) -> Items:
    """Return pictures that have one class each."""
    labels = torch.cat([batch.labels for batch in batches])
    predicted = torch.cat([batch.logits.argmax(1) for batch in batches])
    ranks = torch.cat([metrics.label_ranks(x.logits, x.labels) for x in batches]).numpy()
    pairs = torch.stack([labels, predicted], 1).numpy()
    statistics = {
        **{f"top{k}": ratio(ranks < k) for k in (1, 5)},
        "balanced_accuracy": Statistics("balanced_accuracy", pairs),
        "macro_f1": Statistics("macro_f1", pairs),
    }
    return _items(batches, ((classes[true], classes[said]) for true, said in pairs), statistics)


def of_labels(results: MultiLabelResults) -> Items:
    """Return pictures that have any number of labels."""
    marks, given = results.marks, results.given
    right, sizes = 2 * (marks & given).numpy(), (marks.long() + given).numpy()
    scored = torch.stack([results.logits.double(), marks.double()], 2).numpy()
    statistics = {
        "map": Statistics("average_precision", scored),
        "macro_f1": ratio(right, sizes),
        "micro_f1": ratio(right.sum(1), sizes.sum(1)),
    }
    named = zip(map(results.named, marks), map(results.named, given), strict=True)
    return _items(results.batches, named, statistics)


def _items(
    batches: Sequence[Scored], named: Iterable[tuple[str, str]], statistics: dict[str, Statistics]
) -> Items:
    """A picture is known by its contents, since its folder may move between two tests."""
    names = (name for batch in batches for name in batch.names)
    examples = [Example(name, *pair) for name, pair in zip(names, named, strict=True)]
    checksums = (each for batch in batches for each in batch.checksums)
    identities = [
        f"{checksum} {sorted(example.reference.split(', '))}"
        for checksum, example in zip(checksums, examples, strict=True)
    ]
    return Items("pictures", examples, statistics, identities)
