"""Writing the file that `--output` names, with no loss of what was there."""

import filecmp
import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from leyden.datamodules.folders import cache_folder
from leyden.errors import require
from leyden.io import files, ownership
from leyden.io.export_folder import ExportFolder
from leyden.io.run_folder import RunFolder

log = logging.getLogger(__name__)
_SWEEP_OPTIONS = "sweep.json"
_OF_A_SWEEP = (
    *(_SWEEP_OPTIONS, "sweep.yaml", "best.yaml", "ranking.json", "report.html"),
    *("optuna.journal", "optuna.journal.lock", ".sweep.lock"),
)


def require_unreserved(output: Path) -> None:
    """Refuse a name that a run, a sweep or an export uses, even if the file is yet to come."""
    for path in (Path(os.path.normpath(output.absolute())), output.resolve()):
        owner = _owner(path)
        require(not owner, f"--output {output} is part of {owner}; choose another.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Replace a file atomically, and keep it too unless it is just as a command left it.

    Translations and tables look the same whoever wrote or corrected them, and have no room for a
    mark. So each output's checksum is noted in the cache; losing a note costs only a backup.
    """
    target = path.resolve()
    receipt = cache_folder() / "outputs" / hashlib.sha256(os.fsencode(target)).hexdigest()
    files.remove_abandoned_partials(target)
    with files.atomic_write(path) as file:
        yield file
        file.flush()
        in_doubt = ownership.holds_something(path) and not _is_vouched_for(path, receipt)
        if in_doubt and not filecmp.cmp(file.name, path, shallow=False):
            kept = ownership.back_up(target)
            log.warning("%s is not known to be Leyden's work, and is kept as %s.", path, kept)
    if path.is_file():
        with suppress(OSError):
            files.write_text(receipt, files.sha256(path))


def _is_vouched_for(path: Path, receipt: Path) -> bool:
    try:
        return receipt.read_bytes() == files.sha256(path).encode()
    except OSError:
        return False


def _owner(path: Path) -> str | None:
    if path.suffix.lower() == ".ckpt":
        return "a training run"
    if path.name in _OF_A_SWEEP and path.with_name(_SWEEP_OPTIONS).exists():
        return "a sweep"
    for folder in path.parents:
        if RunFolder(folder).owns(path):
            return "a training run"
        if path.relative_to(folder).as_posix() in ExportFolder(folder).listed():
            return "an export"
    return None
