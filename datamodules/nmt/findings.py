"""What `check` says of parallel text."""

from collections.abc import Mapping, Sequence

import numpy as np

from leyden.datamodules.nmt.batching import Bitext
from leyden.protocols import Findings
from leyden.subwords import Subwords

_POOR_COVERAGE = 0.98
_IDS_AT_ONCE = 1 << 24


def dropped(bitext: Bitext, max_length: int) -> str:
    """Describe the pairs that are left out of training, if any are."""
    reasons = {
        "with a blank side": bitext.blank,
        f"longer than --data.max_length {max_length}": bitext.too_long,
    }
    return " and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)


def examine(
    bitexts: Sequence[Bitext],
    splits: Mapping[str, Mapping[str, list[str]]],
    subwords: Subwords,
    max_length: int,
) -> Findings:
    """Measure each split in each direction, and look for what would make scores mislead."""
    found = Findings()
    for bitext in bitexts:
        sides = [(corpus.ids, corpus.lengths[bitext.lines]) for corpus in bitext.corpora]
        _add_row(found, "train", bitext, sides, subwords)
        if reasons := dropped(bitext, max_length):
            found.problems.append(f"train {bitext.direction}: dropped pairs, {reasons}.")
        for split, texts in splits.items():
            encoded = [subwords.encode(texts[lang]) for lang in bitext.direction]
            sides = [
                (np.array([i for ids in side for i in ids]), np.array([len(ids) for ids in side]))
                for side in encoded
            ]
            _add_row(found, split, bitext, sides, subwords)
            counts = {
                "have a blank side, and are scored all the same": sum(
                    not (source and target) for source, target in zip(*encoded, strict=True)
                ),
                "have a source that is also in training": _seen(encoded[0], bitext),
                "are longer than any training source, and will be translated in pieces": sum(
                    len(ids) > bitext.longest_source for ids in encoded[0]
                ),
            }
            found.problems += [
                f"{split} {bitext.direction}: {count:,} of {len(encoded[0]):,} lines {what}."
                for what, count in counts.items()
                if count
            ]
    return found


def _add_row(
    found: Findings,
    split: str,
    bitext: Bitext,
    sides: list[tuple[np.ndarray, np.ndarray]],
    subwords: Subwords,
) -> None:
    spelt = subwords.byte_ids()
    coverage = []
    for lang, (ids, _) in zip(bitext.direction, sides, strict=True):
        parts = (ids[i : i + _IDS_AT_ONCE] for i in range(0, len(ids), _IDS_AT_ONCE))
        in_bytes = sum(int(((part >= spelt.start) & (part < spelt.stop)).sum()) for part in parts)
        coverage.append(1 - in_bytes / max(1, len(ids)))
        problem = f"{split}.{lang}: the vocabulary lacks many characters, which are spelt in bytes."
        if coverage[-1] < _POOR_COVERAGE and problem not in found.problems:
            found.problems.append(problem)
    found.rows.append(
        {
            "split": split,
            "direction": str(bitext.direction),
            "pairs": len(sides[0][1]),
            "mean subwords": " / ".join(f"{lengths.mean():.1f}" for _, lengths in sides),
            "longest": " / ".join(str(lengths.max()) for _, lengths in sides),
            "coverage": " / ".join(f"{share:.2%}" for share in coverage),
        }
    )


def _seen(sentences: list[list[int]], bitext: Bitext) -> int:
    corpus = bitext.corpora[0]
    keys = [np.array(ids, dtype=corpus.ids.dtype).tobytes() for ids in sentences]
    unseen = set(keys)
    for line in bitext.lines:
        unseen.discard(corpus[int(line)].tobytes())
    return sum(key not in unseen for key in keys)
