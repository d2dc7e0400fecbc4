"""Writing a file so that it is whole or untouched, and checksumming one."""

import glob
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".partial"
_PARTIAL = re.compile(rf"\.(?P<name>.+)\.(?P<pid>\d+)\{PARTIAL_SUFFIX}", re.DOTALL)
_NO_FORMULA = re.compile(r"[-+=@]|-\d+(\.\d+)?([eE][-+]?\d+)?")  # a lone sign, or a number


@contextmanager
def atomic_write(path: Path, *, follow_link: bool = True) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only if the block ends without an error.

    The temporary file is a sibling, because a rename is atomic only within one filesystem.
    """
    if path.exists() and not path.is_file():  # a pipe or device must not be replaced
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve() if follow_link else path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def write_text(path: Path, text: str) -> None:
    """Replace `path` with UTF-8 text, atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


def spreadsheet_text(name: str) -> str:
    """Return a name for a CSV file, so that a spreadsheet will not run it as a formula."""
    runs = name.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NO_FORMULA.fullmatch(name)
    return f"'{name}" if runs else name


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left in `folder`. No live writer may be using it."""
    for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
        if _PARTIAL.fullmatch(leftover.name) and not leftover.is_dir():
            leftover.unlink(missing_ok=True)


def remove_abandoned_partials(path: Path) -> None:
    """Delete what killed writers of one file left, in a folder that others may be using."""
    if os.name != "posix":  # where signal 0 only asks whether a process exists
        return
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*{PARTIAL_SUFFIX}"):
        if (found := _PARTIAL.fullmatch(leftover.name)) and found["name"] == path.name:
            with suppress(OSError, OverflowError):
                try:
                    os.kill(int(found["pid"]), 0)
                except ProcessLookupError:
                    leftover.unlink()


def sha256(path: Path) -> str:
    """Return the SHA-256 of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, where the filesystem allows it."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        return
    try:
        os.fsync(descriptor)
    except OSError:
        pass
    finally:
        os.close(descriptor)
