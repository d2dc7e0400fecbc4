"""A folder that holds a folder of pictures for each class."""

from collections import Counter
from pathlib import Path

from leyden.datamodules.image.listing import Listing, class_name
from leyden.errors import require
from leyden.tasks.image import pictures


def subfolders(folder: Path) -> list[Path]:
    return [folder / name for name, is_folder in pictures.entries(folder) if is_folder]


def holds_pictures(folder: Path) -> bool:
    return any(map(pictures.is_picture, pictures.files_under(folder)))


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
    require(
        names,
        f"{folder} has no folders of pictures{f' (files: {counts})' if counts else ''}. Put each "
        "class in a folder of its own, or list paths and labels in a CSV file.",
    )
    notes = [f"Files skipped in {folder}: {counts}."] if counts else []
    if empty := sorted({class_name(each.name) for each in subfolders(folder)} - set(labels)):
        notes.append(f"Folders with no pictures in {folder}: {', '.join(empty)}.")
    return Listing(folder, folder, names, labels, notes=notes)
