"""A folder that holds a folder of pictures for each class."""

import re
from collections import Counter
from pathlib import Path

from leyden.datamodules.image.listing import Listing, Unlabelled, class_name
from leyden.errors import UserError, require
from leyden.tasks.image import pictures

# A folder of nothing but these is no class. Any other file may be a picture in another format.
_DOCUMENTS = re.compile(
    r"(readme|licen[cs]e|makefile)|.*\.(txt|md|rst|html|xml|jsonl?|ya?ml|toml|[ct]sv|log|lock"
    r"|py|pyc|ipynb|sh|ckpt|pth?)(\.gz)?",
    re.IGNORECASE,
)


def subfolders(folder: Path) -> list[Path]:
    return [folder / name for name, is_folder in pictures.entries(folder) if is_folder]


def holds_pictures(folder: Path) -> bool:
    return any(map(pictures.is_picture, pictures.files_under(folder)))


def holds_data(folder: Path) -> bool:
    """Whether it has pictures, or files that may be meant as pictures."""
    return not all(_DOCUMENTS.fullmatch(path.name) for path in pictures.files_under(folder))


def read_class_folders(folder: Path) -> Listing:
    """List the pictures at any depth below each class's folder."""
    names, labels, depth = [], [], len(folder.parts)
    skipped: Counter[str] = Counter()
    for path in pictures.files_under(folder):
        parts = path.parts[depth:]
        if not pictures.is_picture(path):
            skipped[f"ending in {path.suffix.lower()}" if path.suffix else "with no ending"] += 1
        elif len(parts) == 1:
            skipped["in no class's folder"] += 1
        else:
            names.append("/".join(parts))
            labels.append(class_name(parts[0]))
    counts = ", ".join(f"{count:,} {kind}" for kind, count in skipped.items())
    if not names:
        raise (Unlabelled if "in no class's folder" in skipped else UserError)(
            f"{folder} has no folders of pictures{f' (files: {counts})' if counts else ''}. Put "
            "each class in a folder of its own, or list paths and labels in a CSV file."
        )
    notes = [f"Files skipped in {folder}: {counts}."] if counts else []
    found = set(labels)
    empty = [each for each in subfolders(folder) if class_name(each.name) not in found]
    for each in empty:
        require(
            not holds_data(each),
            f"{pictures.shown(each)}: no file of the class {class_name(each.name)!r} has the "
            f"ending of a picture that can be read ({', '.join(sorted(pictures.SUFFIXES))}). "
            "Convert its files, or move the folder out if it is no class.",
        )
    if empty:
        listed = ", ".join(class_name(each.name) for each in empty)
        notes.append(f"Folders with no pictures in {folder}: {listed}.")
    return Listing(folder, folder, names, labels, notes=notes)
