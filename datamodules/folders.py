"""Where data sets and prepared data are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return `$LEYDEN_CACHE`: what can be made again, and may be deleted between runs."""
    return Path(os.environ.get("LEYDEN_CACHE") or _user_cache() / "prepared").expanduser()


def data_folder() -> Path:
    """Return `$LEYDEN_DATA`, which holds a folder per named data set."""
    return Path(os.environ.get("LEYDEN_DATA") or _user_cache() / "data").expanduser()


def _user_cache() -> Path:
    return platformdirs.user_cache_path("leyden")
