"""What `check` says of translation data."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from leyden.datamodules.nmt.batching import Bitext
from leyden.protocols import Findings
from leyden.tasks.nmt.batches import Direction
from leyden.tasks.nmt.subwords import Subwords

_POOR_COVERAGE = 0.98
_IDS_AT_ONCE = 1 << 24


def dropped(bitext: Bitext, max_length: int) -> str:
    """Describe the pairs that are left out of training, if any are."""
    source, target = bitext.direction
    reasons = {
        "blank" if source == target else "with a blank side": bitext.blank,
        f"longer than --data.max_length {max_length}": bitext.too_long,
    }
    return " and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)


def add_training(
    found: Findings, kind: str, bitext: Bitext, subwords: Subwords, max_length: int
) -> None:
    """Measure one text that is trained on."""
    sides = [(corpus.ids, corpus.lengths[bitext.lines]) for corpus in bitext.corpora]
    _add_row(found, kind, bitext.direction, sides, subwords)
    if reasons := dropped(bitext, max_length):
        what = "lines" if len({*bitext.direction}) == 1 else "pairs"
        found.problems.append(f"{kind} {bitext.direction.label}: dropped {what}, {reasons}.")


def add_scored(
    found: Findings,
    split: str,
    direction: Direction,
    texts: Mapping[str, list[str]],
    trained: Sequence[Bitext],
    subwords: Subwords,
) -> None:
    """Measure one text that is scored, against the training text of its source language."""
    encoded = [subwords.encode(texts[lang]) for lang in direction]
    sides = [
        (np.array([i for ids in side for i in ids]), np.array([len(ids) for ids in side]))
        for side in encoded
    ]
    _add_row(found, split, direction, sides, subwords)
    alike = [bitext for bitext in trained if bitext.direction.source == direction.source]
    longest = max((bitext.longest_source for bitext in alike), default=math.inf)
    counts = {
        "have a blank side, and are scored all the same": sum(
            not (source and target) for source, target in zip(*encoded, strict=True)
        ),
        "have a source that is also in training": _seen(encoded[0], alike),
        "are longer than any training source, and will be translated in pieces": sum(
            len(ids) > longest for ids in encoded[0]
        ),
    }
    found.problems += [
        f"{split} {direction.label}: {count:,} of {len(encoded[0]):,} lines {what}."
        for what, count in counts.items()
        if count
    ]


def _add_row(
    found: Findings,
    split: str,
    direction: Direction,
    sides: list[tuple[np.ndarray, np.ndarray]],
    subwords: Subwords,
) -> None:
    spelt = subwords.byte_ids()
    sides, coverage = sides[: len({*direction})], []
    for lang, (ids, _) in zip(direction, sides, strict=False):
        parts = (ids[i : i + _IDS_AT_ONCE] for i in range(0, len(ids), _IDS_AT_ONCE))
        in_bytes = sum(int(((part >= spelt.start) & (part < spelt.stop)).sum()) for part in parts)
        coverage.append(1 - in_bytes / max(1, len(ids)))
        problem = f"{split}.{lang}: the vocabulary lacks many characters, which are spelt in bytes."
        if coverage[-1] < _POOR_COVERAGE and problem not in found.problems:
            found.problems.append(problem)
    found.rows.append(
        {
            "split": split,
            "direction": direction.label,
            "pairs": len(sides[0][1]),
            "mean subwords": " / ".join(f"{lengths.mean():.1f}" for _, lengths in sides),
            "longest": " / ".join(str(lengths.max()) for _, lengths in sides),
            "coverage": " / ".join(f"{share:.2%}" for share in coverage),
        }
    )


def _seen(sentences: list[list[int]], bitexts: Sequence[Bitext]) -> int:
    if not bitexts:
        return 0
    keys = [np.array(ids, dtype=bitexts[0].corpora[0].ids.dtype).tobytes() for ids in sentences]
    unseen = set(keys)
    for bitext in bitexts:
        for line in bitext.lines:
            unseen.discard(bitext.corpora[0][int(line)].tobytes())
    return sum(key not in unseen for key in keys)
