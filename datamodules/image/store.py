"""A split's pixels: decoded once if they fit in memory, and otherwise for each batch."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import PIL
import torch
from PIL import Image
from torch import Tensor

from leyden.datamodules.folders import cached
from leyden.datamodules.image.listing import Listing
from leyden.errors import UserError, require
from leyden.io import files
from leyden.seeding import derive_seed
from leyden.tasks.image.pictures import Framing, Unreadable

log = logging.getLogger(__name__)
Result = TypeVar("Result")
# Raise this when decoding changes, so that old caches are passed over.
_VERSION = 1
_AT_ONCE = 256
# Below this many bytes in a file, threads wait for the interpreter more than they decode.
_WORTH_A_THREAD = 20_000


class ImageInfo(NamedTuple):
    """What reading a picture found: a digest of it, and its width over its height, or a fault."""

    digest: str
    aspect: float
    fault: str | None


@dataclass(frozen=True)
class Store:
    """Every picture of a listing has been read once, so none can fail later.

    Attributes:
        listing: The pictures that can be read, with their `infos`.
        faults: What is wrong with each of the others.
        path: A file of all their pixels, if it is small enough to keep.
    """

    listing: Listing
    framing: Framing
    infos: list[ImageInfo]
    faults: list[str]
    path: Path | None

    @classmethod
    def of(cls, listing: Listing, framing: Framing, max_bytes: float, skip: bool) -> "Store":
        """Read a listing, unless the cache knows its files. Without `skip`, a fault is an error."""
        keep = len(listing) * 3 * framing.size**2 <= max_bytes
        key = derive_seed(_VERSION, PIL.__version__, framing, keep, _fingerprint(listing))
        index = cached(
            f"pictures/{key:016x}/index.json", lambda x: _write_index(x, listing, framing, keep)
        )
        infos = [ImageInfo(*each) for each in json.loads(index.read_bytes())]
        faults = [each.fault for each in infos if each.fault]
        if faults and not skip:
            more = f" So it is with {len(faults) - 1:,} more." if len(faults) > 1 else ""
            raise UserError(
                f"{faults[0]}{more} To go on without, give --data.skip_unreadable true."
            )
        sound = [row for row, each in enumerate(infos) if not each.fault]
        require(sound, f"No picture of {listing.source} can be read. {''.join(faults[:1])}")
        path = index.with_name("pixels") if keep else None
        return cls(listing.only(sound), framing, [infos[row] for row in sound], faults, path)

    def __len__(self) -> int:
        return len(self.listing)

    def __getstate__(self) -> dict[str, Any]:
        """A worker maps the file itself."""
        return {name: value for name, value in vars(self).items() if name != "_mapped"}

    def pixels(self, rows: Sequence[int] | np.ndarray) -> Tensor:
        """Return [rows, 3, size, size] bytes, with the channels last in memory."""
        if self.path is not None:
            block = self._mapped[np.asarray(rows, dtype=np.int64)]
        else:
            block = np.empty((len(rows), self.framing.size, self.framing.size, 3), np.uint8)
            for at, each in enumerate(_threaded(self._decoded, rows, self.listing)):
                block[at] = each
        return torch.from_numpy(block).permute(0, 3, 1, 2)

    def checksum(self) -> str:
        """Return a SHA-256 of the pictures' contents and labels, wherever they lie."""
        return self.listing.checksum([each.digest for each in self.infos])

    @cached_property
    def _mapped(self) -> np.ndarray:
        assert self.path is not None
        shape = (len(self), self.framing.size, self.framing.size, 3)
        return np.asarray(np.memmap(self.path, np.uint8, "r", shape=shape))

    def _decoded(self, row: int) -> np.ndarray:
        return self.framing.fitted(_opened(self.listing, self.framing, row)[0])


def _opened(listing: Listing, framing: Framing, row: int) -> tuple[Image.Image, bytes]:
    if listing.pixels is not None:
        return Image.fromarray(listing.pixels[row]), listing.pixels[row].tobytes()
    path = listing.path(row)
    try:
        contents = path.read_bytes()
    except OSError:
        contents = None  # `read` will say what is wrong
    return framing.read(path, contents), contents or b""


def _write_index(index: Path, listing: Listing, framing: Framing, keep: bool) -> None:
    def look(row: int) -> tuple[ImageInfo, bytes]:
        try:
            picture, contents = _opened(listing, framing, row)
        except Unreadable as error:
            return ImageInfo("", 1, str(error)), b""
        digest = hashlib.blake2b(contents, digest_size=12).hexdigest()
        pixels = framing.fitted(picture).tobytes() if keep else b""
        return ImageInfo(digest, picture.width / picture.height, None), pixels

    log.info("Reading %s pictures of %s.", f"{len(listing):,}", listing.source)
    infos = []
    with files.atomic_write(index.with_name("pixels")) if keep else nullcontext() as file:
        for info, pixels in _threaded(look, range(len(listing)), listing):
            infos.append(info)
            if file is not None:
                file.write(pixels)
    files.write_text(index, json.dumps(infos))


def _threaded(
    work: Callable[[int], Result], rows: Sequence[int] | np.ndarray, listing: Listing
) -> Iterator[Result]:
    """Yield each row's result in order, with few of them in memory."""
    threads = torch.get_num_threads()
    if threads == 1 or listing.pixels is not None or _stat(listing.path(0))[0] < _WORTH_A_THREAD:
        yield from map(work, rows)
        return
    with ThreadPoolExecutor(threads) as pool:
        starts = range(0, len(rows), _AT_ONCE)
        yield from chain.from_iterable(pool.map(work, rows[x : x + _AT_ONCE]) for x in starts)


def _fingerprint(listing: Listing) -> str:
    parts: Iterable[bytes]
    if listing.pixels is not None:
        parts = (each.tobytes() for each in listing.pixels)
    else:
        folder = str(listing.folder.absolute())
        # A `Path` for each would take longer than the system's calls.
        paths = (os.path.join(folder, name) for name in listing.names)  # noqa: PTH118
        parts = (ascii((path, _stat(path))).encode() for path in paths)
    digest = hashlib.blake2b()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _stat(path: Path | str) -> tuple[int, ...]:
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError:
        return (0,)
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns
