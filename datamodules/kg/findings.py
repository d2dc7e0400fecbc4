"""What there is to say about a graph's files."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

from leyden.datamodules.kg.overlap import Overlap
from leyden.datamodules.kg.splits import IndexedSplits, Splits
from leyden.tasks.kg import triples


def rows(indexed: IndexedSplits) -> list[dict[str, str | int]]:
    """Return each split's sizes."""
    return [
        {
            "split": split,
            "triples": len(facts),
            "entities": len(facts[:, ::2].unique()),
            "relations": len(facts[:, 1].unique()),
            "with unseen names": int(indexed.unseen(facts).sum()),
        }
        for split in ("train", "val", "test")
        if (facts := indexed.triples.get(split)) is not None
    ]


def skipped_rows(path: Path, skipped: Mapping[str, int]) -> list[str]:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in skipped.items())
    return [f"Rows skipped in {path}: {counts}."] if skipped else []


def unusable(count: int) -> list[str]:
    skipped = f"{count:,} training triples are skipped, for a name that the model does not have."
    return [skipped] if count else []


def unnamed(names: str) -> list[str]:
    """Say how many entities a names file leaves out, which shows ids that are spelt otherwise."""
    each = triples.split(names)
    count = each.count("")
    return [f"The names file has no name for {count:,} of {len(each):,} entities."] if count else []


def notes(splits: Splits, indexed: IndexedSplits, overlaps: Mapping[str, Overlap]) -> list[str]:
    """Say what was skipped or held out, what leaks, and what looks like a slip."""
    found = []
    for file in (*splits.files.values(), *splits.false.values()):
        found += file.notes + skipped_rows(file.path, file.skipped)
    for split, name in (("val", "validation"), ("test", "test")):
        if (facts := splits.triples.get(split)) is None or split not in overlaps:
            continue
        if split not in splits.files:
            found.append(f"There is no {name} file, so {len(facts):,} triples are held out for it.")
        reindexed = indexed.triples[split]
        found += [f"{n:,} of the {name} triples {said}." for n, said in overlaps[split].remarks()]
        if 2 * (count := int(indexed.unseen(reindexed).sum())) > len(facts):
            found.append(
                f"{count:,} of the {len(facts):,} {name} triples have a name unseen in training. "
                "Do the files order their columns, and spell their names, alike?"
            )
    found += _odd_names(splits.entities, "Entities") + _odd_names(splits.relations, "Relations")
    if len(splits.relations) > len(splits.entities) / 2 > 10:
        found.append("There are a great many relations. Is --data.columns the files' order?")
    return found


def _odd_names(names: list[str], kind: str) -> list[str]:
    """Names are kept exactly, so a slip in one makes a second name that is hard to spot."""
    found = []
    if padded := [x for x in names if x != x.strip()]:
        found.append(
            f"{kind} that start or end with a space: {len(padded):,}, such as {padded[0]!r}."
        )
    quoted = [x for x in names if x.startswith('"') and x.endswith('"')]
    if 2 * len(quoted) > len(names):
        found.append(
            f"{kind} such as {quoted[0]} keep their quotation marks: tab-separated files have no "
            "quoting."
        )
    first: dict[str, str] = {}
    alike = [(other, x) for x in names if (other := first.setdefault(_folded(x), x)) != x]
    if alike:
        found.append(
            f"{kind} that differ from another only in case or in the form of a character, and "
            f"stay distinct: {len(alike):,}, such as {alike[0][0]!a} and {alike[0][1]!a}."
        )
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().replace("\u2019", "'")
