"""Fetching a data set's files, checked and atomically."""

import hashlib
import http.client
import logging
import urllib.request
from pathlib import Path
from typing import NamedTuple

import filelock

from leyden.datamodules.folders import data_folder
from leyden.errors import UserError, require
from leyden.io import files

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 30


class Download(NamedTuple):
    """A file's place under `$LEYDEN_DATA`, its address and its SHA-256."""

    name: str
    url: str
    sha256: str


def fetch(download: Download) -> Path:
    """Return the verified file, downloading it if it is missing."""
    path = data_folder() / download.name
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(path.parent / ".lock"):
                if not path.exists():
                    _download(download, path)
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise UserError(
                f"{path} is missing and could not be downloaded ({reason}). "
                f"Fetch {download.url} and put it there, or set LEYDEN_DATA to a folder that "
                f"holds {download.name}."
            ) from None
    require(
        path.is_file() and files.sha256(path) == download.sha256,
        f"{path} is not the published file: its checksum differs. Delete it to download it "
        "again, or use --data.root for data of your own.",
    )
    return path


def _download(download: Download, path: Path) -> None:
    log.info("Downloading %s", download.url)
    files.remove_partial_files(path.parent)
    digest = hashlib.sha256()
    with (
        urllib.request.urlopen(download.url, timeout=_TIMEOUT_SECONDS) as response,
        files.atomic_write(path) as file,
    ):
        while block := response.read(1 << 20):
            digest.update(block)
            file.write(block)
        if digest.hexdigest() != download.sha256:
            raise OSError("what arrived has the wrong checksum")
