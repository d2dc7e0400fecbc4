"""A file of sentence pairs, split once into a cached text file for each language."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from leyden.datamodules.cache import cached
from leyden.datamodules.nmt.corpus import TextFile, cache_name
from leyden.datamodules.nmt.formats import delimited, json_records, tmx
from leyden.datamodules.nmt.formats.columns import Columns, Record, source_and_target
from leyden.errors import UserError, require
from leyden.io.text import TextReader

SUFFIXES = (".tsv", ".csv", ".json", ".jsonl", ".tmx")
# Raise this when a reader's output changes.
_VERSION = 1
_BREAKS = re.compile(r"\r\n|[\r\n\0]")
_LANGUAGE_FIELD = re.compile(r"(source|src|target|tgt|trg)[_. -]?lang(?:uage)?", re.IGNORECASE)


def format_of(path: Path) -> str | None:
    """Return the one of `SUFFIXES` that a name ends in, before any `.gz`."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in SUFFIXES else None


@dataclass(frozen=True)
class PairFile:
    """A file, the languages that are wanted from it, and any --data.columns."""

    path: Path
    reader: TextReader
    langs: tuple[str, ...]
    columns: tuple[str, ...] = ()

    @cached_property
    def identity(self) -> tuple[Any, ...]:
        contents = TextFile(self.path, self.reader).identity
        return (contents, format_of(self.path), self.langs, self.columns, _VERSION)

    @property
    def found_langs(self) -> list[str]:
        """The wanted languages that it holds, which are at least two."""
        return self._index["langs"]

    @property
    def notes(self) -> list[str]:
        return [f"{self.path} {x}." for x in self._index["notes"]]

    def lines(self, lang: str) -> Iterator[str]:
        """Yield a line for each pair, which is blank if the pair lacks this language."""
        side = self._folder / str(self.langs.index(lang))
        with side.open(encoding="utf-8", newline="\n") as file:
            yield from (line[:-1] for line in file)

    @cached_property
    def _folder(self) -> Path:
        return cached(cache_name("pairs", self.identity), self._split)

    @property
    def _index(self) -> dict[str, list[str]]:
        return json.loads((self._folder / "index.json").read_bytes())

    def _records(self, columns: Columns) -> Iterator[Record]:
        suffix = format_of(self.path)
        if suffix in (".tsv", ".csv"):
            separator = "\t" if suffix == ".tsv" else ","
            return delimited.records(self.path, self.reader, columns, separator)
        # A whole document may stand on one line, so the limit applies to each sentence instead.
        reader = replace(self.reader, max_line_length=sys.maxsize)
        return (tmx if suffix == ".tmx" else json_records).records(self.path, reader, columns)

    def _split(self, folder: Path) -> None:
        columns = Columns(self.langs, self.columns)
        matches: dict[tuple[str, ...], dict[str, str]] = {}
        with ExitStack() as stack:
            sides = {
                lang: stack.enter_context((folder / str(number)).open("wb"))
                for number, lang in enumerate(self.langs)
            }
            for place, fields in self._records(columns):
                where = f"{self.path}, {place}"
                fields = fields if self.columns else _by_stated_langs(fields)
                if (names := tuple(fields)) not in matches:
                    matches[names] = columns.match(names, where)
                    columns.note_sides(matches[names])
                held = matches[names]
                for lang, side in sides.items():
                    side.write(self._line(fields[held[lang]] if lang in held else None, where))
            require(matches, f"{self.path} holds no sentence pairs.")
            found = [x for x in self.langs if any(x in match for match in matches.values())]
            seen = list(dict.fromkeys(name for names in matches for name in names))
            require(
                len(found) >= 2,
                f"{self.path} has nothing named "
                f"{' or '.join(self.columns or [x for x in self.langs if x not in found])}; it has "
                f"{', '.join(seen[:12]) or 'no names'}. Correct --data.langs, or give "
                "--data.columns a name for each language.",
            )
        (folder / "index.json").write_text(json.dumps({"langs": found, "notes": columns.notes}))

    def _line(self, value: Any, where: str) -> bytes:
        if not isinstance(value, str | None):
            raise UserError(f"{where}: expected a sentence, but found {json.dumps(value)[:60]}.")
        if len(value or "") > self.reader.max_line_length:
            raise UserError(
                f"{where}: a sentence is longer than the limit of {self.reader.max_line_length:,} "
                "characters. Split it, or raise --data.max_line_length."
            )
        try:
            return _BREAKS.sub(" ", value or "").encode() + b"\n"
        except UnicodeEncodeError:
            raise UserError(f"{where}: a \\u escape gives only half of a character.") from None


@dataclass(frozen=True, kw_only=True)
class Side(TextFile):
    """One language's sentences in a file of pairs."""

    pairs: PairFile
    lang: str

    @property
    def origin(self) -> tuple[Any, ...]:
        return (self.pairs.identity, self.lang)

    def all_lines(self) -> Iterator[str]:
        return self.pairs.lines(self.lang)

    def __str__(self) -> str:
        return f"{super().__str__()} [{self.lang}]"


def _by_stated_langs(fields: dict[str, Any]) -> dict[str, Any]:
    """Name a source and a target by the languages that fields such as `src_lang` give them."""
    stated = sorted(filter(_LANGUAGE_FIELD.fullmatch, fields), key=str.lower)
    if len(stated) != 2 or not (sides := source_and_target(list(fields))):
        return fields
    return {str(fields[lang]): fields[side] for lang, side in zip(stated, sides, strict=True)}
