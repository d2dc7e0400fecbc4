"""Where data sets and prepared data are kept."""

import os
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs

from leyden.io import files


def cache_folder() -> Path:
    """Return `$LEYDEN_CACHE`: what can be made again, and may be deleted between runs."""
    return Path(os.environ.get("LEYDEN_CACHE") or _user_cache() / "prepared").expanduser()


def data_folder() -> Path:
    """Return `$LEYDEN_DATA`, which holds a folder per named data set."""
    return Path(os.environ.get("LEYDEN_DATA") or _user_cache() / "data").expanduser()


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """Return a file in the cache, made once however many processes ask for it at a time.

    `make` must write its argument atomically, and after anything else that belongs with it.
    """
    path = cache_folder() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.parent / ".lock"):
            if not path.exists():
                files.remove_partial_files(path.parent)
                make(path)
    return path


def _user_cache() -> Path:
    return platformdirs.user_cache_path("leyden")
