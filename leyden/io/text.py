"""The one reader of text files: fsspec decompresses, webencodings decodes, and this splits."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import webencodings
from fsspec.compression import compr as DECOMPRESSORS
from fsspec.utils import infer_compression

from leyden.errors import UserError, require

STANDARD_STREAM = "-"
MAX_LINE_LENGTH = 1_000_000
MAX_EXPANSION = 200

_BLOCK = 1 << 16
# Small files of repeated lines compress absurdly well, and are harmless.
_ALWAYS_EXPANDED = 1 << 26
# Python's codecs of these names insist on a byte-order mark, which webencodings has taken.
_LITTLE_ENDIAN = {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}
# Undecodable bytes become a lone surrogate, which no real text holds, so that the error can be
# raised once their line is known.
_UNDECODABLE = "\udcff"
codecs.register_error("leyden.mark", lambda error: (_UNDECODABLE, error.end))


def require_file(path: Path) -> None:
    """Refuse a path that is missing or is a folder."""
    require(not path.is_dir(), f"{path} is a folder; name a file.")
    require(path.exists(), f"{path} does not exist; check the path.")


@dataclass(frozen=True)
class TextReader:
    """Streams the lines of a file, or of standard input for `-`.

    Only LF and CRLF end a line, so U+2028 and its kind cannot shift a parallel corpus. CR does
    in a file that has no LF.

    Attributes:
        encoding: The Python codec for every file that has no byte-order mark.
        max_line_length: In characters.
        max_expansion: The largest ratio of a compressed file's contents to its size.
        options: What precedes these three names in messages; None if users cannot set them.
    """

    encoding: str = "utf-8"
    max_line_length: int = MAX_LINE_LENGTH
    max_expansion: int = MAX_EXPANSION
    options: str | None = "--data."

    def __post_init__(self) -> None:
        try:
            b"\xff".decode(self.encoding, "leyden.mark")
        except (LookupError, UnicodeError):
            raise UserError(
                f"{self.options}encoding: {self.encoding!r} is not a text encoding. "
                "Try latin-1, cp1252 or utf-16-le."
            ) from None

    def lines(self, path: Path | str) -> Iterator[str]:
        """Yield each line without its line end. Only standard input may be empty."""
        from_stdin = str(path) == STANDARD_STREAM
        name = "standard input" if from_stdin else str(path)
        blocks = _blocks(sys.stdin.buffer) if from_stdin else self._file_blocks(Path(path))
        # Given as a label, latin-1 would mean cp1252, and most of Python's names nothing.
        codec = codecs.lookup(self.encoding).name
        unmarked = webencodings.Encoding(codec, codecs.lookup(_LITTLE_ENDIAN.get(codec, codec)))
        number = 0
        try:
            with closing(blocks):  # type: ignore[type-var]
                texts, encoding = webencodings.iter_decode(blocks, unmarked, "leyden.mark")
                for number, line in enumerate(self._split(texts, name), 1):
                    if _UNDECODABLE in line or "\0" in line or len(line) > self.max_line_length:
                        self._refuse(line, name, number, encoding.name)
                    yield line.removeprefix("\ufeff")  # where `cat` has joined marked files
        except OSError as error:
            raise UserError(f"{name} cannot be read: {error.strerror}.") from None
        require(number or from_stdin, f"{name} is empty; it should hold at least one line of text.")

    def _file_blocks(self, path: Path) -> Iterator[bytes]:
        require_file(path)
        compression = infer_compression(path.name)
        # fsspec would read an archive's first file and pass over the rest.
        require(compression != "zip", f"{path} is an archive; unpack it, and name a file in it.")
        expanded = 0
        # Not `fsspec.open`, which takes `::`, `://`, `*` and `[` in a name for URLs and patterns.
        with _CountingFile(path) as raw:
            try:
                for block in _blocks(DECOMPRESSORS[compression](io.BufferedReader(raw), mode="rb")):
                    expanded += len(block)
                    if expanded > max(_ALWAYS_EXPANDED, self.max_expansion * raw.bytes_read):
                        raise UserError(
                            f"{path} expands to over {self.max_expansion} times its size, the "
                            "limit." + self._remedy(" If that is expected, raise {}max_expansion.")
                        )
                    yield block
            except Exception as error:  # each decompressor has errors of its own
                if isinstance(error, UserError | MemoryError) or getattr(error, "errno", None):
                    raise
                raise UserError(
                    f"{path} is a truncated or damaged {compression} file; fetch or compress it "
                    f"again. If it is plain text, take {path.suffix} off its name."
                ) from None

    def _split(self, texts: Iterator[str], name: str) -> Iterator[str]:
        end, pending = "", ""
        for text in texts:
            pending += text
            if not end and "\n" in text:
                end = "\n"
            elif not end and len(pending) > self.max_line_length and "\r" in pending[:-1]:
                end = "\r"  # waiting longer for an LF would hold the whole file in memory
            if end == "\r" and "\n" in pending:
                raise UserError(f"{name} mixes CR and LF line ends; save it with LF alone.")
            if end == "\r" or "\n" in text:  # or a very long line would be searched over and over
                *complete, pending = pending.split(end)
                yield from [line.removesuffix("\r") for line in complete]
            if len(pending) > self.max_line_length + 1:  # the extra one may be a CRLF's CR
                yield pending  # to be refused now, without waiting for its end
        if pending:
            last = pending.removesuffix("\r")
            yield from [last] if end else last.split("\r")

    def _refuse(self, line: str, name: str, number: int, encoding: str) -> NoReturn:
        if _UNDECODABLE in line or "\0" in line:
            binary = "\0" in line
            fault = "a NUL, as binary files, UTF-16 and UTF-32 do" if binary else "invalid bytes"
            example = "utf-16-le" if binary else "cp1252"
            raise UserError(
                f"{name}, line {number}: not {encoding} text (it holds {fault}). Save it as UTF-8"
                + self._remedy(f", or name its encoding, as in {{}}encoding {example}")
                + (
                    ". If it is compressed, unpack it or end its name in .gz."
                    if number == 1
                    else "."
                )
            )
        raise UserError(
            f"{name}, line {number}: longer than the limit of {self.max_line_length:,} "
            "characters." + self._remedy(" Split it, or raise {}max_line_length.")
        )

    def _remedy(self, advice: str) -> str:
        return advice.format(self.options) if self.options else ""


def _blocks(stream: Any) -> Iterator[bytes]:
    while block := stream.read1(_BLOCK):  # `read` would wait for a pipe to fill the block
        yield block


class _CountingFile(io.FileIO):
    """Counts what has been read, which a pipe cannot `tell`."""

    bytes_read = 0

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        self.bytes_read += count
        return count
