"""Mending the published weights that torch and the Hugging Face hub keep.

Neither looks at a file again once it has arrived, but both name it after its SHA-256.
"""

import logging
import re
from pathlib import Path

import torch.hub

from leyden.io import files

log = logging.getLogger(__name__)


def mend_torch_file(url: str) -> None:
    """Download a file of torch's hub again, if the copy that is kept is damaged."""
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    named = torch.hub.HASH_REGEX.search(path.name)
    if named and path.is_file() and _is_damaged(path, named[1]):
        torch.hub.download_url_to_file(url, str(path), named[1], progress=False)


def mend_hugging_face_file(repository: str, name: str) -> None:
    """Download a file of `owner/model@revision` again, if the copy that is kept is damaged."""
    import huggingface_hub

    repository, _, given = repository.partition("@")
    revision = given or None
    kept = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
    if not isinstance(kept, str) or not Path(kept).is_symlink():  # only the link has the checksum
        return
    checksum = Path(kept).readlink().name
    if re.fullmatch("[0-9a-f]{64}", checksum) and _is_damaged(Path(kept), checksum):
        huggingface_hub.hf_hub_download(repository, name, revision=revision, force_download=True)


def _is_damaged(path: Path, start_of_checksum: str) -> bool:
    if damaged := not files.sha256(path).startswith(start_of_checksum):
        # As an error, since any rank may be the one to find it, and most show nothing less.
        log.error("%s is damaged, and is being downloaded again.", path)
    return damaged
