"""The translation units of a TMX file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from html.entities import html5
from pathlib import Path
from typing import Any
from xml.parsers import expat

from leyden.datamodules.nmt.formats.columns import Columns, Record
from leyden.errors import UserError, require
from leyden.io.text import TextReader

_DECLARED = re.compile(r"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
# Elements that hold the original document's formatting codes, which are not text.
_CODES = {"bpt", "ept", "it", "ph", "ut"}


def records(path: Path, reader: TextReader, columns: Columns) -> Iterator[Record]:
    units = _Units(path)
    try:
        for line in _as_declared(path, reader).lines(path):
            units.parser.Parse(line + "\n")
            yield from units.finished
            units.finished.clear()
        units.parser.Parse("", True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise UserError(f"{path}, line {error.lineno}: not valid XML ({cause}).") from None
    yield from units.finished


def _as_declared(path: Path, reader: TextReader) -> TextReader:
    if reader.encoding != TextReader.encoding:
        return reader
    declared = _DECLARED.match(next(replace(reader, encoding="latin-1").lines(path)))
    # Real UTF-16 has a byte-order mark, which the reader follows whatever it is told.
    if declared is None or declared[1].lower().startswith("utf"):
        return reader
    try:
        return replace(reader, encoding=declared[1])
    except UserError:
        raise UserError(
            f"{path}, line 1: {declared[1]} is no known encoding. Name one with --data.encoding."
        ) from None


class _Units:
    """Collects units as expat meets them. It fetches no DTD, and expands no entity of a file's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.finished: list[Record] = []
        self._unit = Record("", {})
        self._lang = ""
        self._text: list[str] | None = None  # inside a segment
        self._open_codes = 0
        self.parser = parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler, parser.SkippedEntityHandler = self._refuse, self._undeclared

    @property
    def _where(self) -> str:
        return f"{self.path}, line {self.parser.CurrentLineNumber}"

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if name == "tu":
            self._unit = Record(f"line {self.parser.CurrentLineNumber}", {})
        elif name == "tuv":
            self._lang = attributes.get("xml:lang", attributes.get("lang", "")).strip()
            if not self._lang:
                raise UserError(f"{self._where}: a <tuv> has no xml:lang.")
        elif name == "seg":
            self._text = []
        self._open_codes += name in _CODES

    def _end(self, name: str) -> None:
        name = name.rpartition(":")[2]
        if name == "tu":
            self.finished.append(self._unit)
        elif name == "seg":
            # A unit may offer further wordings in one language; the first is its translation.
            self._unit.fields.setdefault(self._lang, "".join(self._text or ()).strip())
            self._text = None
        self._open_codes -= name in _CODES

    def _characters(self, text: str) -> None:
        if self._text is not None and not self._open_codes:
            self._text.append(text)

    def _refuse(self, name: str, *_: Any) -> None:
        raise UserError(
            f"{self._where}: it declares the XML entity {name}. Entities can expand without limit "
            "or read other files, so they are refused; write the text out."
        )

    def _undeclared(self, name: str, _: Any) -> None:
        require(f"{name};" in html5, f"{self._where}: &{name}; is no known entity.")
        self._characters(html5[f"{name};"])
