"""A split's pixels: decoded once if they fit in memory, and otherwise for each batch."""

import hashlib
import json
import logging
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import PIL
import torch
from PIL import Image
from torch import Tensor

from leyden.datamodules.cache import cached
from leyden.datamodules.image import near_copies
from leyden.datamodules.image.listing import Listing
from leyden.errors import UserError, require
from leyden.seeding import derive_seed
from leyden.tasks.image import pictures
from leyden.tasks.image.bit_depth import Deep, Range
from leyden.tasks.image.pictures import Framing, Unreadable

log = logging.getLogger(__name__)
Result = TypeVar("Result")
# Raise this when decoding changes, so that old caches are passed over.
_VERSION = 3
_AT_ONCE = 256
# Below this many bytes in a file, threads wait for the interpreter more than they decode.
_WORTH_A_THREAD = 20_000


class ImageInfo(NamedTuple):
    """What reading a picture found.

    Attributes:
        digest: Of its file.
        aspect: Its width over its height.
        pixel_digest: The same for copies, whatever their files' formats.
        span: The range of its values, if they have over 8 bits.
        turns_blank: Those values vary, but not once they are bytes.
    """

    digest: str
    aspect: float
    fault: str | None
    pixel_digest: int = 0
    span: Range | None = None
    turns_blank: bool = False


@dataclass(frozen=True)
class Store:
    """Every picture of a listing has been read once, so none can fail later.

    Attributes:
        listing: The pictures that can be read, with their `infos`.
        faults: What is wrong with each of the others.
        folder: The cache's entry, with a file of their sketches.
        path: A file of all their pixels, if it is small enough to keep.
        places: Each one's place in those files.
    """

    listing: Listing
    framing: Framing
    infos: list[ImageInfo]
    faults: list[str]
    folder: Path
    path: Path | None
    places: np.ndarray

    @classmethod
    def of(cls, listing: Listing, framing: Framing, max_bytes: float, skip: bool) -> "Store":
        """Read a listing, unless the cache knows its files. Without `skip`, a fault is an error."""
        keep = len(listing) * 3 * framing.size**2 <= max_bytes
        key = derive_seed(_VERSION, PIL.__version__, framing, keep, _fingerprint(listing))
        folder = cached(f"pictures/{key:016x}", lambda x: _write(x, listing, framing, keep))
        infos = [ImageInfo(*each) for each in json.loads((folder / "index.json").read_bytes())]
        faults = [each.fault for each in infos if each.fault]
        if faults and not skip:
            more = f" So it is with {len(faults) - 1:,} more." if len(faults) > 1 else ""
            raise UserError(
                f"{faults[0]}{more} To go on without, give --data.skip_unreadable true."
            )
        sound = [row for row, each in enumerate(infos) if not each.fault]
        require(sound, f"No picture of {listing.source} can be read. {''.join(faults[:1])}")
        path = folder / "pixels" if keep else None
        kept = [infos[row] for row in sound]
        return cls(listing.only(sound), framing, kept, faults, folder, path, np.arange(len(sound)))

    def only(self, rows: list[int]) -> "Store":
        """Return some of the pictures, in their order, without reading them again."""
        infos = [self.infos[row] for row in rows]
        return replace(self, listing=self.listing.only(rows), infos=infos, places=self.places[rows])

    def __len__(self) -> int:
        return len(self.listing)

    def __getstate__(self) -> dict[str, Any]:
        """A worker maps the file itself."""
        return {name: value for name, value in vars(self).items() if name != "_mapped"}

    def pixels(self, rows: Sequence[int] | np.ndarray) -> Tensor:
        """Return [rows, 3, size, size] bytes, with the channels last in memory."""
        if self.path is not None:
            block = self._mapped[self.places[np.asarray(rows, dtype=np.int64)]]
        else:
            block = np.empty((len(rows), self.framing.size, self.framing.size, 3), np.uint8)
            for at, each in enumerate(_threaded(self._decoded, rows, self.listing)):
                block[at] = each
        return torch.from_numpy(block).permute(0, 3, 1, 2)

    def shown(self, row: int) -> str:
        """Return where a picture is from, as text."""
        return pictures.shown(self.listing.path(row))

    def digests(self) -> list[int]:
        return [each.pixel_digest for each in self.infos]

    def sketches(self) -> np.ndarray:
        shape = (-1, near_copies.SIDE, near_copies.SIDE, 3)
        return np.fromfile(self.folder / "sketches", np.uint8).reshape(shape)[self.places]

    @cached_property
    def copy_groups(self) -> list[int]:
        """A number for each picture, which its copies share, though resized or compressed again."""
        return near_copies.groups(self.sketches(), self.digests(), self.listing.strata()).tolist()

    def checksum(self) -> str:
        """Return a SHA-256 of the pictures' contents and labels, wherever they lie."""
        return self.listing.checksum([each.digest for each in self.infos])

    @cached_property
    def _mapped(self) -> np.ndarray:
        assert self.path is not None
        shape = (-1, self.framing.size, self.framing.size, 3)
        return np.asarray(np.memmap(self.path, np.uint8, "r")).reshape(shape)

    def _decoded(self, row: int) -> np.ndarray:
        return self.framing.fitted(_opened(self.listing, self.framing, row)[0])


def _opened(listing: Listing, framing: Framing, row: int) -> tuple[Image.Image, Deep | None, bytes]:
    if listing.pixels is not None:
        return Image.fromarray(listing.pixels[row]), None, listing.pixels[row].tobytes()
    path = listing.path(row)
    try:
        contents = path.read_bytes()
    except OSError:
        contents = None  # `read` will say what is wrong
    return *framing.decode(path, contents), contents or b""


def _write(folder: Path, listing: Listing, framing: Framing, keep: bool) -> None:
    def look(row: int) -> tuple[ImageInfo, bytes, bytes]:
        try:
            picture, deep, contents = _opened(listing, framing, row)
        except Unreadable as error:
            return ImageInfo("", 1, str(error)), b"", b""
        digest = hashlib.blake2b(contents, digest_size=12).hexdigest()
        whole = picture.tobytes()
        fits = picture.size == (framing.size, framing.size) and framing.crop in (None, 1)
        pixels = b"" if not keep else whole if fits else framing.fitted(picture).tobytes()
        span = deep.span() if deep else None
        blank = span is not None and span[0] < span[1] and picture.getcolors(1) is not None
        aspect = picture.width / picture.height
        info = ImageInfo(digest, aspect, None, _pixel_digest(whole, picture.size), span, blank)
        return info, pixels, near_copies.sketch(picture)

    log.info("Reading %s pictures of %s.", f"{len(listing):,}", listing.source)
    infos = []
    with (
        (folder / "pixels").open("wb") if keep else nullcontext() as file,
        (folder / "sketches").open("wb") as sketches,
    ):
        for info, pixels, sketch in _threaded(look, range(len(listing)), listing):
            infos.append(info)
            sketches.write(sketch)
            if file is not None:
                file.write(pixels)
    (folder / "index.json").write_text(json.dumps(infos))


def _pixel_digest(whole: bytes, size: tuple[int, int]) -> int:
    """A strong hash of a photograph takes as long as decoding it, so most of it gets a CRC."""
    digest = hashlib.blake2b(whole[:: len(whole) // 4096 + 1], digest_size=8)
    digest.update(ascii((size, zlib.crc32(whole))).encode())
    return int.from_bytes(digest.digest(), signed=True)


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
