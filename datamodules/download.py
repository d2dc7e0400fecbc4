"""Fetching a data set's files, checked and atomically."""

import hashlib
import http.client
import logging
import urllib.request
from pathlib import Path
from typing import NamedTuple

import filelock

from leyden.datamodules.folders import data_folder
from leyden.errors import UserError
from leyden.io import files
from leyden.io.passwords import failure_reason, without_passwords
from leyden.io.retries import Garbled, retried

log = logging.getLogger(__name__)
FAILURES = (OSError, ValueError, http.client.HTTPException)  # the second, of a malformed proxy
_TIMEOUT_SECONDS = 30


class Download(NamedTuple):
    """A file's place under `$LEYDEN_DATA`, its address and its published checksum."""

    name: str
    url: str
    checksum: str
    algorithm: str = "sha256"


def fetch(download: Download) -> Path:
    """Return the verified file, downloading it if it is missing or damaged."""
    path = data_folder() / download.name
    try:
        if _checksum(path, download) != download.checksum:  # a sound copy may be read-only
            path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(path.parent / ".lock"):
                mend(download)
    except FAILURES as error:
        state = "does not have the published checksum," if path.exists() else "is missing"
        raise UserError(
            f"{path} {state} and could not be downloaded ({failure_reason(error, download.url)}). "
            f"Fetch {without_passwords(download.url)} and put it there, or set LEYDEN_DATA to a "
            f"folder that holds {download.name}. For data of your own, use --data.root."
        ) from None
    return path


def mend(download: Download) -> Path:
    """Do as `fetch` does, for a caller that holds the folder's lock and explains `FAILURES`."""
    path = data_folder() / download.name
    if (found := _checksum(path, download)) == download.checksum:
        return path
    log.info("Downloading %s", without_passwords(download.url))
    files.remove_partial_files(path.parent)
    arrived = path.with_name(f".{path.name}{files.PARTIAL_SUFFIX}")
    retried(lambda: _download(download, arrived))
    if found is not None:  # it may be damaged, or the user may have edited it
        kept = path.replace(path.with_name(f"{path.name}.{found[:8]}.changed"))
        # As an error, since any rank may be the one to find it, and most show nothing less.
        log.error("%s was not the published file, but now is. The other is kept as %s.", path, kept)
    return arrived.replace(path)


def _download(download: Download, path: Path) -> None:
    digest = hashlib.new(download.algorithm, usedforsecurity=False)
    with (
        urllib.request.urlopen(download.url, timeout=_TIMEOUT_SECONDS) as response,
        files.atomic_write(path) as file,
    ):
        while block := response.read(1 << 20):
            digest.update(block)
            file.write(block)
        if digest.hexdigest() != download.checksum:
            raise Garbled("what arrived is cut short, or has the wrong checksum")


def _checksum(path: Path, download: Download) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        digest = hashlib.new(download.algorithm, usedforsecurity=False)
        return hashlib.file_digest(file, lambda: digest).hexdigest()
