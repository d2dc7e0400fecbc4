"""Finding the files that a table names: by path, or by id in the folders beside it."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from leyden.datamodules.image.split_names import says_pictures, split_in
from leyden.errors import UserError
from leyden.tasks.image import pictures

# Enough for `train/train/<class>/`, without searching a whole disk for a table at its top.
_DEPTH = 3


def existing(name: str, table: Path) -> str | None:
    """Return a file's path from the table's folder. `train.csv` also looks in `train`."""
    slashed = name.replace("\\", "/")  # as a table that was written on Windows has it
    forms = (name, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))
    for start in ("", table.name.partition(".")[0]):
        for form in dict.fromkeys(forms):
            # Path.is_file raises on too long a name, and takes longer than the system's call.
            if os.path.isfile(os.path.join(table.parent, start, form)):  # noqa: PTH113, PTH118
                return Path(start, form).as_posix()
    return None


def find_files(lines: Mapping[str, int], table: Path, split: str) -> dict[str, str]:
    """Return the path, from the table's folder, of each name that has a file.

    Folders are chosen for the table as a whole. One that repeats another's names is passed over,
    so that a missing picture is never replaced by its mask, or by a test picture of the same id.

    Args:
        lines: Each name's line in the table.
    """
    found = {name: path for name in lines if (path := existing(name, table))}
    if len(found) == len(lines):
        return found
    folders = matches(list(lines), table)
    most = max(map(len, folders.values()), default=0)

    def merit(folder: str) -> tuple[bool, bool, bool, bool, int]:
        named, count = set(map(split_in, folder.split("/"))) - {None}, len(folders[folder])
        return 2 * count > most, split in named, not named, says_pictures(folder), count

    chosen_from: dict[str, str] = {}
    for folder in sorted(folders, key=merit, reverse=True):
        if shared := [name for name in folders[folder] if name in found]:
            name, rival = shared[0], chosen_from.get(shared[0])
            if rival is not None and merit(rival) == merit(folder):
                raise UserError(
                    _ambiguous(table, lines, name, [found[name], *folders[folder][name]])
                )
            continue
        for name, paths in folders[folder].items():
            if len(paths) > 1:
                raise UserError(_ambiguous(table, lines, name, paths))
            found[name], chosen_from[name] = paths[0], folder
    return found


def matches(names: list[str], table: Path) -> dict[str, dict[str, list[str]]]:
    """For each folder, return its pictures that have each name, with or without their ending."""
    wanted = defaultdict(list)
    for name in names:
        wanted[_plain(name).removeprefix("./")].append(name)
    lengths = {name.count("/") + 1 for name in wanted}
    folders: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for parts in _pictures_under(table.parent, (), _DEPTH + min(max(lengths) - 1, _DEPTH)):
        for length in lengths:
            end = _plain("/".join(parts[-length:]))
            for key in (end, end.rpartition(".")[0]) if length <= len(parts) else ():
                for name in wanted.get(key, ()):
                    folders["/".join(parts[:-length])][name].append("/".join(parts))
    return folders


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _pictures_under(folder: Path, above: tuple[str, ...], depth: int) -> Iterator[tuple[str, ...]]:
    with suppress(UserError):  # a folder that cannot be listed need not be the pictures'
        for name, is_folder in pictures.entries(folder):
            if is_folder and depth:
                yield from _pictures_under(folder / name, (*above, name), depth - 1)
            elif not is_folder and f".{name.rpartition('.')[2].lower()}" in pictures.SUFFIXES:
                yield (*above, name)


def _ambiguous(table: Path, lines: Mapping[str, int], name: str, paths: list[str]) -> str:
    either = " or ".join(map(pictures.shown, paths[:2]))
    return (
        f"{table}, line {lines[name]}: {name} may be {either}. Give each picture's whole path in "
        "the table, or move the other files away."
    )
