"""Finding the numbers, addresses and names that a translation should carry over unchanged."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import regex

from leyden.tasks.nmt.batches import Direction

# A code mixes digits and letters, and a figure has separators. The capital of an opening name
# proves less than another's, since any sentence starts with one.
Kind = Literal["address", "code", "figure", "number", "name", "opening_name"]

# Only cased letters join a span, since other scripts set no space between it and the next word.
_LETTER = r"[\p{Lu}\p{Ll}\p{M}]"
_IN_URL = r"(?:[\p{Lu}\p{Ll}\p{M}\d\-._~:/?#@!$&*+,;=%]|(?<=[/=])\p{Lo}++)"
_BRACKETED = rf"\({_IN_URL}*+\)|\[\w*+\]"
_HOST = r"[\p{Lu}\p{Ll}\d][\p{Lu}\p{Ll}\d-]{0,62}+"
# Without a scheme, only endings that are seldom words mark an address.
_DOMAIN = r"(?i:com|org|net|edu|gov|info|io)(?:\.[a-z]{2})?|uk|de|fr|eu|ch|nl|pl|ru|cn|jp|br|ng"
_SPAN = regex.compile(
    rf"""(?<!{_LETTER}|\d)(?:
        (?P<address>
            (?i:[a-z]{{2,10}}://|www\.)(?:{_IN_URL}|{_BRACKETED})+(?<![.,;:!?*])
          | [\p{{Lu}}\p{{Ll}}\d][\p{{Lu}}\p{{Ll}}\d._%+-]{{0,63}}+@{_HOST}(?:\.{_HOST})+
          | (?:{_HOST}\.){{1,4}}(?:{_DOMAIN})(?!{_LETTER})
            (?:/{_IN_URL}*(?<![.,;:!?*]))?
          | [@\#][A-Za-z][A-Za-z0-9_]++(?!{_LETTER})
        )
      | (?P<digits>{_LETTER}*+\d(?:{_LETTER}|\d|(?<=\d)[.,:/](?=\d))*+)
      | (?P<name>\p{{Ll}}?\p{{Lu}}{_LETTER}++)
    )""",
    regex.VERBOSE,
)
_FIGURE, _NUMBER = regex.compile(r"\d+(?:[.,:/]\d+)+"), regex.compile(r"\d+")
_DIGITS = regex.compile(rf"{_FIGURE.pattern}|\d+")
_OPENING = regex.compile(r"(?r)(?:^|\p{Sentence_Terminal})[^\p{L}\d]*$")
_JOINS = regex.compile(rf"{_LETTER}|\d")
_FAR_ENOUGH_BACK = 20
WORD = regex.compile(r"[\p{L}\p{M}]{2,}")


class Span(NamedTuple):
    """A stretch of a line."""

    kind: Kind
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def parts(self) -> list["Span"]:
        """Return what may still be copied if the whole is rewritten, as 3 and 5 are in 3.5."""
        pattern = {"code": _DIGITS, "figure": _NUMBER}.get(self.kind)
        found = pattern.finditer(self.text) if pattern else ()
        return [Span(_kind_of_digits(x[0]), self.start + x.start(), x[0]) for x in found]

    def occurrences(self, line: str) -> Iterator["Span"]:
        """Yield the same text in another line, wherever it is not part of a longer word."""
        at = -1
        while (at := line.find(self.text, at + 1)) >= 0:
            end = at + len(self.text)
            # A unit or a suffix may be written against a number.
            neighbours = line[max(0, at - 1) : at] + line[end : end + 1]
            joins = _NUMBER if self.kind in ("figure", "number") else _JOINS
            if not joins.search(neighbours):
                yield self._replace(start=at)


def candidates(line: str) -> Iterator[Span]:
    """Yield everything in a line that has the look of a span to copy."""
    for match in _SPAN.finditer(line):
        start, kind = match.start(), match.lastgroup
        if kind == "digits":
            kind = _kind_of_digits(match[0])
        elif kind == "name" and _OPENING.search(line[max(0, start - _FAR_ENOUGH_BACK) : start]):
            kind = "opening_name"
        yield Span(kind, start, match[0])


@dataclass(frozen=True)
class CopyRules:
    """What one direction's training text copies.

    Attributes:
        kinds: Those whose rare members it mostly copies.
        translated: Lowercased words that are left to the model all the same.
        partners: Some words and their translations, which stand in for spans in training.
    """

    kinds: frozenset[Kind]
    translated: frozenset[str]
    partners: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, vocabs: Mapping[str, str], direction: Direction) -> "CopyRules | None":
        """Return the stored rules. Within one language, they are those of any way out of it."""
        prefix = f"copied/{direction.source}-"
        ways = (text for name, text in vocabs.items() if name.startswith(prefix))
        stored = vocabs.get(f"copied/{direction}") or next(ways, None)
        return cls.parse(stored) if stored else None

    @classmethod
    def parse(cls, stored: str) -> "CopyRules":
        kinds, translated, partners = json.loads(stored)
        return cls(frozenset(kinds), frozenset(translated), partners)

    def stored(self) -> str:
        parts = [sorted(self.kinds), sorted(self.translated), self.partners]
        return json.dumps(parts, ensure_ascii=False)

    def protected(self, line: str) -> list[Span]:
        """Return the spans to copy, from left to right."""
        return [part for span in candidates(line) for part in self._protected(span, whole=True)]

    def _protected(self, span: Span, whole: bool) -> list[Span]:
        # Where 2 is written out as a word, the 2 of 2.5 still is not.
        if span.kind in self.kinds and not (whole and span.text.lower() in self.translated):
            return [span]
        return [each for part in span.parts() for each in self._protected(part, whole=False)]


def shared(spans: list[Span], target: str) -> list[tuple[Span, Span]]:
    """Pair the spans of a source with their copies in its translation, if they have any."""
    pairs, taken = [], set[int]()
    copies = {span.text: span.occurrences(target) for span in spans}
    for span in spans:
        free = (x for x in copies[span.text] if taken.isdisjoint(range(x.start, x.end)))
        if copy := next(free, None):
            pairs.append((span, copy))
            taken.update(range(copy.start, copy.end))
    return pairs


def around(line: str, spans: list[Span]) -> list[str]:
    """Return the text before, between and after some spans, which are in order."""
    starts, ends = [0, *(x.end for x in spans)], [*(x.start for x in spans), len(line)]
    return [line[start:end] for start, end in zip(starts, ends, strict=True)]


def _kind_of_digits(text: str) -> Kind:
    return "number" if text.isdecimal() else "figure" if _FIGURE.fullmatch(text) else "code"
