"""What `check` says of translation data, and what is said beside its scores."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from leyden.datamodules.nmt import repeats
from leyden.datamodules.nmt.batching import Bitext
from leyden.datamodules.nmt.corpus import TextFile
from leyden.datamodules.nmt.formats.pair_file import Side
from leyden.datamodules.nmt.sources import Sources
from leyden.protocols import Findings
from leyden.tasks.nmt import marks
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
        **bitext.filtered,
    }
    return " and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)


def file_notes(read: Iterable[TextFile]) -> list[str]:
    """Say what was assumed or undone in reading some files, and which of them are tokenised."""
    notes = []
    for file in read:
        notes += file.pairs.notes if isinstance(file, Side) else []
        if file.marks:
            undone = " and ".join(marks.MARKS[name].description for name in file.marks)
            notes.append(f"{file} has {undone}, which are undone.")
        if file.is_tokenised:
            notes.append(f"{file} is already tokenised, so the model reads and writes it that way.")
    return list(dict.fromkeys(notes))


def copied_pairs(sources: Sources) -> list[str]:
    """Count the training pairs whose target is their source."""
    notes, train = [], sources.train
    for direction in {frozenset(each): each for each in reversed(sources.parallel)}.values():
        copied, pairs = repeats.copies(*(repeats.hashes(train[lang].file) for lang in direction))
        if copied:
            notes.append(
                f"train {direction}: {copied:,} of {pairs:,} pairs are copies, with the same text "
                "on both sides."
            )
    return notes


def in_training(lines: Sequence[str], lang: str, sources: Sources) -> np.ndarray:
    """Say of each line whether it is trained on, case, spacing and punctuation aside."""
    trained = (text.hashes.loose for text in sources.written_in(lang))
    return repeats.among(repeats.hashes_of_lines(lines).loose, trained)


def overlap(texts: Mapping[str, list[str]], sources: Sources) -> str:
    """Describe the parallel lines that have a side in training, if any do."""
    seen = {lang: in_training(lines, lang, sources) for lang, lines in texts.items()}
    either = np.any(list(seen.values()), axis=0)
    if not either.any():
        return ""
    sides = ", ".join(f"{found.sum():,} in {lang}" for lang, found in seen.items())
    return f"{either.sum():,} of {len(either):,} lines are also in training ({sides})"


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
    sources: Sources,
    subwords: Subwords,
) -> None:
    """Measure one text that is scored, against the training text."""
    encoded = [subwords.encode(texts[lang]) for lang in direction]
    sides = [
        (np.array([i for ids in side for i in ids]), np.array([len(ids) for ids in side]))
        for side in encoded
    ]
    _add_row(found, split, direction, sides, subwords)
    alike = [bitext for bitext in trained if bitext.direction.source == direction.source]
    longest = max((bitext.longest_source for bitext in alike), default=math.inf)
    seen = [int(in_training(texts[lang], lang, sources).sum()) for lang in direction]
    copied, _ = repeats.copies(*(repeats.hashes_of_lines(texts[lang]) for lang in direction))
    parallel = direction.source != direction.target
    counts = {
        "have a blank side, and are scored all the same": sum(
            not (source and target) for source, target in zip(*encoded, strict=True)
        ),
        "have a source that is also in training": seen[0],
        "have a target that is also in training": seen[1] * parallel,
        "are copies, with the same text on both sides": copied * parallel,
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
