"""Telling folders that are splits, or mere wrappers, from folders that are classes."""

from pathlib import Path

from leyden.datamodules.image.class_folders import holds_pictures, subfolders
from leyden.datamodules.image.listing import class_name
from leyden.datamodules.image.split_names import SPLIT_NAMES, is_generic, split_in
from leyden.errors import require
from leyden.tasks.image import pictures


def unwrapped(folder: Path, split: str) -> Path:
    """Return the folder that holds a split's classes, such as `seg_train/seg_train`."""
    while len(inner := subfolders(folder)) == 1:
        # Training needs two classes, but another split may have just one, in folders of its own.
        may_wrap = split == "train" or is_generic(inner[0].name)
        is_wrapper = inner[0].name == folder.name or (may_wrap and subfolders(inner[0]))
        if not is_wrapper or folder.resolve().is_relative_to(inner[0].resolve()):
            break
        folder = inner[0]
    return folder


def recognised(folders: list[Path]) -> dict[Path, str]:
    """Return the split of each folder whose name, like `training_set`, and classes say so.

    A name alone is not enough, since `train_station` and `test_tube` are classes.
    """
    plain = {SPLIT_NAMES[x.name.lower()] for x in folders if x.name.lower() in SPLIT_NAMES}
    named = {
        x: split
        for x in folders
        if (split := split_in(x.name)) and (x.name.lower() in SPLIT_NAMES or split not in plain)
    }
    held = {x: _classes(x, split) for x, split in named.items()}
    classes = set[str]().union(*(held[x] for x in named if named[x] == "train"))
    if len(classes) < 2:
        return {}
    found = {x: split for x, split in named.items() if held[x] & classes}
    rest = [x for x in folders if x not in found and holds_pictures(x)]
    if len(found) < 2 and not all(is_generic(x.name) and not _classes(x, "test") for x in rest):
        return {}
    spare = next((x for x in ("val", "test") if x not in {*plain, *found.values()}), None)
    return {x: own for x, split in found.items() if (own := spare if split == "eval" else split)}


def doubts(root: Path) -> list[str]:
    """Remark on classes that hold the same folders, and refuse those that look like splits."""
    folders = subfolders(root)
    if not 2 <= len(folders) <= 3:
        return []
    first, *others = (_classes(x, "train") for x in folders)
    shared = sorted(first)
    if len(shared) < 2 or any(x != first for x in others) or all(map(split_in, shared)):
        return []
    sizes = sorted((sum(1 for _ in pictures.files_under(x)), x) for x in folders)
    names = ", ".join(class_name(x.name) for x in folders)
    found = f"The folders of {root} ({names}) each hold the same ones ({', '.join(shared[:3])})"
    remedy = (
        f"If they are splits, give --data.train_file {sizes[-1][1]}, and val_file or test_file."
    )
    require(
        sizes[-1][0] < 2 * sizes[-2][0] and not any(split_in(x.name) for x in folders),
        f"{found}. {remedy} If they are classes, give --data.train_file {root}.",
    )
    return [f"{found}, and are taken as the classes. {remedy}"]


def _classes(folder: Path, split: str) -> set[str]:
    return {class_name(each.name) for each in subfolders(unwrapped(folder, split))}
