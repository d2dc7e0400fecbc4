"""A frozen network's features of each picture that it has seen, kept in `$LEYDEN_CACHE`."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import safetensors
import safetensors.torch
import torch
import xxhash
from torch import Tensor

from leyden.datamodules.folders import cache_folder
from leyden.io import files

log = logging.getLogger(__name__)


class FeatureCache:
    """Features by picture, so that any other choice of the same pictures finds them too.

    A file is never changed, and is named for its checksum. So ranks and runs add theirs without a
    lock, a run that is stopped keeps what it has encoded, and damage is seen.

    Args:
        encoder: A name that changes with anything but the picture that the features depend on.
    """

    def __init__(self, encoder: str) -> None:
        self.folder = cache_folder() / "features" / encoder
        self._writable = True

    def __contains__(self, digest: int) -> bool:
        return digest in self._files

    def get(self, digests: Iterable[int]) -> dict[int, Tensor]:
        """Return the features of those pictures that are kept."""
        wanted, found = defaultdict(set), dict[int, Tensor]()
        for digest in digests:
            if digest in self._files:
                wanted[self._files[digest]].add(digest)
        for path, own in wanted.items():
            found |= {x: row.clone() for x, row in self._read(path).items() if x in own}
        return found

    def add(self, features: Mapping[int, Tensor]) -> None:
        if not features or not self._writable:
            return
        columns = {"digests": torch.tensor([*features]), "rows": torch.stack([*features.values()])}
        contents = safetensors.torch.save(columns)
        path = self.folder / f"{xxhash.xxh3_128_hexdigest(contents)}.safetensors"
        try:
            with files.atomic_write(path) as file:
                file.write(contents)
        except OSError as error:  # a cache may be read-only
            log.warning("Features cannot be kept in %s: %s.", self.folder, error.strerror)
            self._writable = False
        else:
            self._files.update(dict.fromkeys(features, path))

    @cached_property
    def _files(self) -> dict[int, Path]:
        found: dict[int, Path] = {}
        for path in sorted(self.folder.glob("*.safetensors")):
            try:
                with safetensors.safe_open(path, "pt") as file:
                    found |= dict.fromkeys(file.get_tensor("digests").tolist(), path)
            except (OSError, safetensors.SafetensorError):
                _discard(path)
        return found

    def _read(self, path: Path) -> dict[int, Tensor]:
        with suppress(OSError):
            contents = path.read_bytes()
            if xxhash.xxh3_128_hexdigest(contents) == path.stem:
                columns = safetensors.torch.load(contents)
                return dict(zip(columns["digests"].tolist(), columns["rows"], strict=True))
            _discard(path)
        return {}


def _discard(path: Path) -> None:
    # As an error, since any rank may be the one to find it, and most show nothing less.
    log.error("%s is damaged, so its pictures are being encoded again.", path)
    with suppress(OSError):
        path.unlink()
