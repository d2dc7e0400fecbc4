"""What there is to say about a set of pictures."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from torch import Tensor

from leyden.datamodules.image import near_copies
from leyden.datamodules.image.store import Store

_MOST_NAMED = 5


def rows(stores: Mapping[str, Store]) -> list[dict[str, str | int]]:
    """Return each split's sizes."""
    found: list[dict[str, str | int]] = []
    for split, store in stores.items():
        counts = store.listing.counts().values() or [0]
        sizes = {"classes": len(counts), "smallest class": min(counts), "largest": max(counts)}
        kept = "in memory" if store.path else "streamed"
        found.append({"split": split, "pictures": len(store), **sizes, "pixels": kept})
    return found


def notes(stores: Mapping[str, Store], classes: list[str], trained: Tensor | None) -> list[str]:
    """Say what was skipped, which classes go unscored, and what leaks.

    Args:
        trained: The training pictures' pixel digests.
    """
    found = list(dict.fromkeys(note for store in stores.values() for note in store.listing.notes))
    if "train" in stores:
        found += _look_alikes(classes)[:_MOST_NAMED]
        if shown := stores["train"].framing.value_range:
            found.append(
                f"In pictures of over 8 bits, {shown[0]:.6g} is black and {shown[1]:.6g} is white."
            )
    for split, store in stores.items():
        if store.faults:
            first = " ".join(store.faults[:_MOST_NAMED])
            found.append(f"Unreadable {split} pictures skipped: {len(store.faults):,}. {first}")
        present = store.listing.counts()
        if absent := [name for name in classes if name not in present]:
            names = ", ".join(absent[:_MOST_NAMED]) + ", ..." * (len(absent) > _MOST_NAMED)
            found.append(f"Classes with no {split} picture: {len(absent):,} ({names}).")
        if count := sum(each.turns_blank for each in store.infos):
            found.append(
                f"{count:,} of the {split} pictures come out blank: their values are on another "
                "scale than --data.value_range."
            )
        if split != "train" and (count := copies(store, trained)):
            found.append(f"{count:,} of the {split} pictures are copies of training ones.")
    return found


def copies(store: Store, trained: Tensor | None) -> int:
    """Count the pictures that have the pixels of a training one."""
    if trained is None:
        return 0
    return int(np.isin(store.digests(), trained.cpu().numpy()).sum())


def near_copy_notes(train: Store, others: Mapping[str, Store]) -> list[str]:
    """Count the pictures of each other split that are altered copies of training ones."""
    found = []
    for split, store in others.items():
        groups = near_copies.groups(
            np.concatenate([train.sketches(), store.sketches()]),
            train.digests() + store.digests(),
            train.listing.strata() + store.listing.strata(),
        )
        near = np.isin(groups[len(train) :], groups[: len(train)])
        if rows := np.flatnonzero(near & ~np.isin(store.digests(), train.digests())).tolist():
            found.append(
                f"{len(rows):,} of the {split} pictures, such as {store.shown(rows[0])}, look like "
                "training ones that were resized, mirrored or compressed again."
            )
    return found


def _look_alikes(classes: list[str]) -> list[str]:
    """A slip in typing a label makes a class of its own."""
    groups = defaultdict(list)
    for name in classes:
        plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").removesuffix(".0")
        groups[" ".join(plain.split()).rstrip(".")].append(name)
    return [
        f"Classes that look alike are kept apart: {', '.join(map(repr, names))}."
        for names in groups.values()
        if len(names) > 1
    ]
