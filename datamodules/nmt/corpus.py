"""Text files, and their subword ids: encoded once, cached by content and memory-mapped."""

import logging
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from leyden.datamodules.cache import cached
from leyden.errors import require
from leyden.io import files
from leyden.io.text import TextReader, require_file
from leyden.seeding import derive_seed
from leyden.tasks.nmt import marks
from leyden.tasks.nmt.subwords import Subwords

log = logging.getLogger(__name__)
_LINES_AT_ONCE = 10_000
_MOST_COUNTED = 1 << 22
# Raise this when a change makes cached counts, vocabularies or ids stale.
_CACHE_VERSION = 2


def cache_name(kind: str, *depends_on: object) -> str:
    return f"nmt/{kind}-{derive_seed(_CACHE_VERSION, *depends_on):016x}"


@dataclass(frozen=True)
class TextFile:
    """One sentence a line. Only the lines from `first` up to `last` are read.

    With `undo_marks`, they come without the subword marks and escapes that the first ones show.
    """

    path: Path
    reader: TextReader
    first: int = 0
    last: int | None = None
    undo_marks: bool = False

    def __str__(self) -> str:
        span = "" if self.last is None else f" (lines {self.first + 1:,} to {self.last:,})"
        return f"{self.path}{span}"

    def head(self, count: int | None) -> "TextFile":
        """Return at most the first `count` lines, or all."""
        if count is None or (self.last is not None and self.last <= self.first + count):
            return self
        return replace(self, last=self.first + count)

    @cached_property
    def checksum(self) -> str:
        require_file(self.path)
        require(
            self.path.is_file(), f"{self.path} must be a regular file: it is read several times."
        )
        return files.sha256(self.path)

    @property
    def origin(self) -> tuple[Any, ...]:
        """What decides `all_lines`."""
        return (self.checksum, *astuple(self.reader))

    @property
    def identity(self) -> tuple[Any, ...]:
        """What decides the lines that are read."""
        return (*self.origin, self.first, self.last, *self.marks)

    @cached_property
    def marks(self) -> tuple[str, ...]:
        """The names of the marks that are undone."""
        if not self.undo_marks:
            return ()
        lines = islice(self.all_lines(), self.first, self.last)
        return marks.found_in(list(islice(lines, _LINES_AT_ONCE)))

    @cached_property
    def is_tokenised(self) -> bool:
        return marks.is_tokenised(list(islice(self.lines(), _LINES_AT_ONCE)))

    @cached_property
    def line_count(self) -> int:
        def count(folder: Path) -> None:
            (folder / "count").write_text(str(sum(1 for _ in self.lines())))

        return int((cached(cache_name("lines", self.identity), count) / "count").read_text())

    def all_lines(self) -> Iterator[str]:
        return self.reader.lines(self.path)

    def lines(self) -> Iterator[str]:
        lines = islice(self.all_lines(), self.first, self.last)
        return (marks.undo(line, self.marks) for line in lines) if self.marks else lines

    def select(self, indices: np.ndarray) -> list[str]:
        """Return some lines, in the file's order."""
        wanted = np.zeros(self.line_count, dtype=bool)
        wanted[indices] = True
        return [line for line, keep in zip(self.lines(), wanted, strict=True) if keep]


class Corpus:
    """A file's sentences as arrays of ids, read from the disk as they are needed."""

    def __init__(self, file: TextFile, subwords: Subwords) -> None:
        self._dtype = np.dtype("<u2" if len(subwords) <= 1 << 16 else "<u4")
        name = cache_name("corpus", file.identity, subwords.serialised)
        self._folder = cached(name, lambda folder: self._encode(file, subwords, folder))
        self._vocab_size = len(subwords)
        self._open()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.ids[self._offsets[index] : self._offsets[index + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self._offsets).astype(np.int32)

    @cached_property
    def shares(self) -> torch.Tensor:
        """Each subword's share of the text, counted on a few million of them."""
        counted = self.ids[:: len(self.ids) // _MOST_COUNTED + 1]
        counts = np.bincount(counted, minlength=self._vocab_size)
        return torch.from_numpy(counts / max(1, len(counted))).float()

    def __getstate__(self) -> tuple[Path, np.dtype, int]:
        return self._folder, self._dtype, self._vocab_size  # a loader worker maps the files again

    def __setstate__(self, state: tuple[Path, np.dtype, int]) -> None:
        self._folder, self._dtype, self._vocab_size = state
        self._open()

    def _open(self) -> None:
        self._offsets = np.asarray(np.memmap(self._folder / "offsets", "<i8", mode="r"))
        self.ids = np.empty(0, self._dtype)
        if self._offsets[-1]:  # an empty file cannot be mapped
            self.ids = np.asarray(np.memmap(self._folder / "ids", self._dtype, mode="r"))

    def _encode(self, file: TextFile, subwords: Subwords, folder: Path) -> None:
        if file.line_count > 100_000:
            log.info("Encoding the %s lines of %s, once.", f"{file.line_count:,}", file.path)
        lines, total = file.lines(), 0
        with (folder / "offsets").open("wb") as offsets, (folder / "ids").open("wb") as ids:
            offsets.write(np.zeros(1, "<i8").tobytes())
            while sentences := subwords.encode(list(islice(lines, _LINES_AT_ONCE))):
                ends = total + np.cumsum([len(sentence) for sentence in sentences])
                ids.write(np.fromiter(chain.from_iterable(sentences), self._dtype).tobytes())
                offsets.write(ends.astype("<i8").tobytes())
                total = int(ends[-1])
