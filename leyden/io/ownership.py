"""Replacing only what Leyden wrote, and keeping whatever is in doubt."""

import codecs
import logging
import os
import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path

from leyden.errors import require

log = logging.getLogger(__name__)
Recogniser = Callable[[Path], bool]
_BLOCK = 1 << 16


def require_replaceable(path: Path, is_ours: Recogniser, kind: str, option: str) -> None:
    """Refuse to write where something else would be lost. A link counts as what it leads to.

    Args:
        is_ours: Whether a file that holds something is an earlier one of this kind.
        kind: What that is, such as `a report`.
        option: The flag that chose the place.
    """
    require(not path.is_dir(), f"{path} is a folder; choose another {option}.")
    require_folder(path.parent, option)
    require(
        not holds_something(path) or is_ours(path),
        f"{path} exists and is not {kind}. Move it, or choose another {option}.",
    )


def make_way(path: Path, is_ours: Recogniser) -> None:
    """Set aside a run's own file that is damaged, since it is about to be written anew."""
    if holds_something(path) and not is_ours(path):
        kept = back_up(path, move=True)
        log.warning("%s is damaged, and is written anew. It is kept as %s.", path, kept)


def require_folder(path: Path, option: str) -> None:
    """Refuse a path that neither is a folder nor can be made one."""
    nearest = next((x for x in (path, *path.parents) if x.exists()), None)
    problem = f"{path} is a file" if nearest == path else f"{path} is inside the file {nearest}"
    require(nearest is None or nearest.is_dir(), f"{problem}; choose another {option}.")


def holds_something(path: Path) -> bool:
    """Whether writing to a path would lose anything. A power cut can leave a file of zeros."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return any(block.strip(b"\0") for block in iter(lambda: file.read(_BLOCK), b""))


def begins_with(mark: str) -> Recogniser:
    """Know a file by its first words, before which a spreadsheet may put a BOM and a quote."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(len(mark) + 4).removeprefix(codecs.BOM_UTF8)
        return head.removeprefix(b'"').startswith(mark.encode())

    return is_ours


def is_text(path: Path) -> bool:
    """Whether a file begins as UTF-8 text."""
    with path.open("rb") as file:
        head = file.read(_BLOCK)
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False


def back_up(path: Path, *, move: bool = False) -> Path:
    """Keep a file as NAME.bak, or else NAME.2.bak and so on, and return that path."""
    names = (f"{path.name}{f'.{n}' * (n > 1)}.bak" for n in count(1))
    kept = next(x for x in map(path.with_name, names) if not os.path.lexists(x))
    if move:
        path.rename(kept)
    else:
        shutil.copy2(path, kept)
    return kept
