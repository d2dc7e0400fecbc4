"""The one reader of text files: lines out, whatever the compression, encoding and line ends."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from leyden.errors import UserError

STANDARD_STREAM = "-"
MAX_LINE_LENGTH = 1_000_000
MAX_EXPANSION = 200

_BLOCK = 1 << 16
# Small files of repeated lines compress absurdly well, and are harmless.
_ALWAYS_EXPANDED = 1 << 26
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Undecodable bytes become a lone surrogate, which no real text holds, so that the error can be
# raised once their line is known.
_UNDECODABLE = "\udcff"
codecs.register_error("leyden.mark", lambda error: (_UNDECODABLE, error.end))


def require_file(path: Path) -> None:
    """Refuse a path that is missing or is a folder."""
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file.")
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path.")


@dataclass(frozen=True)
class TextReader:
    """Streams the lines of a file, or of standard input for `-`.

    Only LF and CRLF end a line, so U+2028 and its kind cannot shift a parallel corpus. CR does
    in a file that has no LF.

    Attributes:
        encoding: For files that have no byte-order mark and are not UTF-8.
        max_line_length: In characters.
        max_expansion: The largest ratio of a gzip file's contents to its size.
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
        number = 0
        try:
            with ExitStack() as stack:
                if from_stdin:
                    raw: Any = sys.stdin.buffer
                    encoding = self.encoding
                else:
                    require_file(Path(path))
                    encoding = self._encoding_of(Path(path))
                    raw = stack.enter_context(Path(path).open("rb"))
                texts = _decode(self._blocks(raw, name), encoding)
                for number, line in enumerate(self._split(texts, name), 1):
                    yield self._checked(line, name, number)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UserError(
                f"{name} is a truncated or damaged gzip file (after line {number:,}); "
                "fetch or compress it again."
            ) from None
        except OSError as error:
            raise UserError(f"{name} cannot be read: {error.strerror}.") from None
        if number == 0 and not from_stdin:
            raise UserError(f"{name} is empty; it should hold at least one line of text.")

    def _encoding_of(self, path: Path) -> str:
        """One option covers all of a corpus's files, so it must not garble the UTF-8 ones."""
        if codecs.lookup(self.encoding).name == "utf-8" or not path.is_file():
            return self.encoding
        beyond_ascii = False
        with path.open("rb") as raw:
            for text in _decode(self._blocks(raw, str(path)), "utf-8"):
                if _UNDECODABLE in text or "\0" in text:
                    return self.encoding
                beyond_ascii = beyond_ascii or not text.isascii()
        return "utf-8" if beyond_ascii else self.encoding

    def _blocks(self, raw: io.BufferedReader, name: str) -> Iterator[bytes]:
        source = _Replay(raw.read(2), raw)
        if source.head != b"\x1f\x8b":
            yield from iter(lambda: source.read(_BLOCK), b"")
            return
        expanded = 0
        with gzip.GzipFile(fileobj=source, mode="rb") as unpacked:  # type: ignore[call-overload]
            while block := unpacked.read1(_BLOCK):
                expanded += len(block)
                if expanded > max(_ALWAYS_EXPANDED, self.max_expansion * source.count):
                    raise UserError(
                        f"{name} expands to over {self.max_expansion} times its size, the limit."
                        + self._remedy(" If that is expected, raise {}max_expansion.")
                    )
                yield block

    def _split(self, texts: Iterator[str], name: str) -> Iterator[str]:
        end, pending, count = "", "", 0
        for text in texts:
            pending += text
            if not end and "\n" in text:
                end = "\n"
            elif not end and len(pending) > self.max_line_length and "\r" in pending[:-1]:
                end = "\r"  # waiting longer for an LF would hold the whole file in memory
            if end == "\r" and "\n" in pending:
                raise UserError(f"{name} mixes CR and LF line ends; save it with LF alone.")
            if end:
                *complete, pending = pending.split(end)
                count += len(complete)
                yield from (line.removesuffix("\r") for line in complete)
            if len(pending) > self.max_line_length + 1:  # the extra one may be a CRLF's CR
                self._checked(pending, name, count + 1)
        if pending:
            last = pending.removesuffix("\r")
            yield from [last] if end else last.split("\r")

    def _checked(self, line: str, name: str, number: int) -> str:
        if _UNDECODABLE in line or "\0" in line:
            fault = "a NUL, as binary files and UTF-16 do" if "\0" in line else "invalid bytes"
            example = "utf-16-le" if "\0" in line else "cp1252"
            raise UserError(
                f"{name}, line {number}: not {self.encoding} text (it holds {fault}). Save the "
                "file as UTF-8"
                + self._remedy(f", or name its encoding, as in {{}}encoding {example}")
                + "."
            )
        if len(line) > self.max_line_length:
            raise UserError(
                f"{name}, line {number}: longer than the limit of {self.max_line_length:,} "
                "characters." + self._remedy(" Split it, or raise {}max_line_length.")
            )
        # Joining files with `cat` leaves byte-order marks at the start of later lines too.
        return line.removeprefix("\ufeff")

    def _remedy(self, advice: str) -> str:
        return advice.format(self.options) if self.options else ""


class _Replay:
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: io.BufferedReader) -> None:
        self.head, self.rest, self.count = head, rest, 0

    def read(self, size: int) -> bytes:
        if self.head:
            block, self.head = self.head[:size], self.head[size:]
        else:
            block = self.rest.read1(size)
        self.count += len(block)
        return block


def _decode(blocks: Iterator[bytes], encoding: str) -> Iterator[str]:
    head = b""
    while len(head) < 4 and (block := next(blocks, b"")):
        head += block
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if head.startswith(mark)), encoding)
    if codecs.lookup(encoding).name in ("utf-16", "utf-32") and not head.startswith(
        tuple(mark for mark, _ in _BYTE_ORDER_MARKS)
    ):
        encoding = f"{codecs.lookup(encoding).name}-le"  # Python insists on a mark otherwise
    decoder = codecs.getincrementaldecoder(encoding)("leyden.mark")
    for block in chain([head.removeprefix(codecs.BOM_UTF8)], blocks):
        yield decoder.decode(block)
    yield decoder.decode(b"", final=True)
