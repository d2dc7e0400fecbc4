"""Class folders that each hold their own splits, as in `cat/train` and `cat/test`."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from leyden.datamodules.image.class_folders import read_class_folders, subfolders
from leyden.datamodules.image.listing import Listing
from leyden.datamodules.image.split_names import SPLIT_NAMES, is_generic, split_in
from leyden.errors import require
from leyden.tasks.image import pictures


def are_in(folders: list[Path]) -> bool:
    """Whether two of a root's folders hold splits, and are not splits or wrappers themselves."""
    if all(is_generic(x.name) for x in folders):
        return False
    found: Counter[bool] = Counter()
    for folder in folders:
        names = [x.name for x in subfolders(folder)]
        splits = {split_in(name) for name in names} - {None}
        plain = {SPLIT_NAMES.get(name.lower()) for name in names}
        # One loose name is not enough, since `test_tube` may be a kind of the class.
        found[bool(plain & {"val", "test"}) or ("train" in splits and len(splits) > 1)] += 1
    return found[True] >= 2


def read(root: Path) -> dict[str, Listing]:
    """List each split. Pictures outside any are for training, unless there are train folders."""
    whole, rows = read_class_folders(root), defaultdict(list)
    inner = [name.split("/")[1:-1][:1] for name in whole.names]
    splits = {name: split_in(name) for name in {x[0] for x in inner if x}}
    for row, folder in enumerate(inner):
        rows[splits[folder[0]] if folder else None].append(row)
    if outside := rows.pop(None, None):
        require(
            "train" not in rows,
            f"The classes of {root} hold folders for train, val or test, but "
            f"{pictures.shown(whole.path(outside[0]))} is in none. Move it into one. If those "
            "folders are not splits, give --data.splits_in_classes false.",
        )
        rows["train"] = outside
    if spare := rows.pop("eval", None):
        split = "test" if "val" in rows else "val"
        rows[split] = sorted(rows[split] + spare)
    notes = [*whole.notes, f"The splits are the folders inside each class of {root}."]
    return {str(split): replace(whole.only(own), notes=notes) for split, own in rows.items()}
