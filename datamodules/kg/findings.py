"""What there is to say about a graph's files."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from leyden import triples
from leyden.datamodules.kg.splits import Renumbered, Splits


def overlap(facts: Tensor, others: Tensor) -> int:
    """Count the triples that two sets of distinct ones share."""
    others = others[torch.isin(others[:, 0], facts[:, 0])]
    return len(facts) + len(others) - len(triples.distinct(torch.cat([facts, others])))


def rows(numbered: Renumbered) -> list[dict[str, str | int]]:
    """Return each split's sizes."""
    return [
        {
            "split": split,
            "triples": len(facts),
            "entities": len(facts[:, ::2].unique()),
            "relations": len(facts[:, 1].unique()),
            "with unseen names": int(numbered.unseen(facts).sum()),
        }
        for split in ("train", "val", "test")
        if (facts := numbered.triples.get(split)) is not None
    ]


def skipped_rows(path: Path, skipped: Mapping[str, int]) -> list[str]:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in skipped.items())
    return [f"Rows skipped in {path}: {counts}."] if skipped else []


def notes(splits: Splits, numbered: Renumbered) -> list[str]:
    """Say what was skipped or held out, what leaks, and what looks like a slip."""
    found = [note for x in splits.files.values() for note in skipped_rows(x.path, x.skipped)]
    for split, name in (("val", "validation"), ("test", "test")):
        if (facts := splits.triples.get(split)) is None:
            continue
        if split not in splits.files:
            found.append(f"There is no {name} file, so {len(facts):,} triples are held out for it.")
        elif "train" in splits.triples and (count := overlap(facts, splits.triples["train"])):
            found.append(f"{count:,} of the {name} triples are also in training.")
    if numbered.unusable:
        found.append(
            f"{numbered.unusable:,} training triples are skipped, for a name that the checkpoint "
            "does not have."
        )
    padded = [x for names in (splits.entities, splits.relations) for x in names if x != x.strip()]
    if padded:
        found.append(f"{len(padded):,} names, such as {padded[0]!r}, start or end with a space.")
    if len(splits.relations) > len(splits.entities) / 2 > 10:
        found.append("There are a great many relations. Is --data.columns the files' order?")
    return found
