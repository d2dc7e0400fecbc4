"""The modules that this user allowed when training in a folder, which need no allowing again.

The note is in the user's own cache, so a stranger's folder cannot bring one along.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from leyden.config import trust
from leyden.datamodules.folders import cache_folder
from leyden.io import files
from leyden.io.run_folder import RunFolder


def remember(folder: RunFolder, allowed: Iterable[str]) -> None:
    if plugins := sorted(set(allowed).difference(trust.TRUSTED)):
        with suppress(OSError):
            files.write_text(_note(folder), " ".join(plugins))


def recall(folder: RunFolder) -> list[str]:
    try:
        words = _note(folder).read_text("utf-8").split()
    except (OSError, ValueError):
        return []
    return [word for word in words if all(map(str.isidentifier, word.split(".")))]


def _note(folder: RunFolder) -> Path:
    return (
        cache_folder() / "plugins" / hashlib.sha256(os.fsencode(folder.path.resolve())).hexdigest()
    )
