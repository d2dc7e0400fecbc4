"""Prepared data: made once, and verified whenever it is asked for."""

import json
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock
import xxhash

from leyden.datamodules.folders import cache_folder
from leyden.io import files

log = logging.getLogger(__name__)
_RECORD = ".checksums.json"
_BLOCK = 1 << 18


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """Return a folder in `$LEYDEN_CACHE` whose files are as `make` wrote them.

    A missing or damaged entry is made once, however many processes ask for it at a time. Each
    call reads all of its files, so keep the result.

    Args:
        name: A relative path, which must change with anything that the contents depend on.
        make: Fills an empty folder, which is not the one that is returned.
    """
    folder = cache_folder() / name
    # A sound entry takes no lock, so a cache may be read-only.
    if _damage(folder) is None:
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".lock"):
        if (damage := _damage(folder)) is not None:
            if any(path.name != ".lock" for path in folder.iterdir()):
                # As an error, since any rank may be the one to find it, and most show nothing less.
                log.error("The cache entry %s is being made again: %s.", folder, damage)
            _build(folder, make)
    return folder


def _build(folder: Path, make: Callable[[Path], None]) -> None:
    """Nothing is synced to the disk: what a power cut loses fails its checksum."""
    scratch = folder.with_name(f".{folder.name}{files.PARTIAL_SUFFIX}")
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed build left
    scratch.mkdir()
    try:
        make(scratch)
        paths = (path for path in sorted(scratch.rglob("*")) if path.is_file())
        made = {path.relative_to(scratch).as_posix(): _checksum(path) for path in paths}
        if _recorded(folder) not in ({}, made):
            log.error(
                "%s now differs from what it held before, as it may with another number of "
                "threads. A run that was using it will not resume exactly.",
                folder,
            )
        files.remove_partial_files(folder)
        # File by file, so that a run which is using the entry never finds one missing or cut short.
        for name, checksum in made.items():
            if _checksum(folder / name) != checksum:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).replace(folder / name)
        (scratch / _RECORD).write_text(json.dumps(made))
        (scratch / _RECORD).replace(folder / _RECORD)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _damage(folder: Path) -> str | None:
    if not (recorded := _recorded(folder)):
        return "it has no checksums to be verified by"
    for name, checksum in recorded.items():
        if (found := _checksum(folder / name)) != checksum:
            return f"{name} is {'damaged' if found else 'missing'}"
    return None


def _recorded(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _checksum(path: Path) -> str | None:
    """XXH3 keeps up with the system's file cache, as SHA-256 would not."""
    digest = xxhash.xxh3_128()
    try:
        with path.open("rb", buffering=0) as file:
            while block := file.read(_BLOCK):
                digest.update(block)
    except OSError:
        return None
    return digest.hexdigest()
