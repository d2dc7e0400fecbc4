"""`--data.copy_length`: carrying rare words through a translation unchanged.

A small model garbles a word that it must spell from many subwords. So each such word is replaced
by one of a few placeholder tokens, which the model learns to put in the right place.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from leyden.tasks.nmt.subwords import Subwords

# A hyphen or an elision, but not a dash or the apostrophe of a plural's possessive.
_JOINER = re.compile(r"(\S-|(?<!\ws)(?<! )['\u2019])$")


class Word(NamedTuple):
    """A run of letters and digits, and where its subwords stand."""

    text: str
    spaced: bool
    start: int
    end: int


class Hidden(NamedTuple):
    """A source with placeholders, the text behind each, and those that had no space before."""

    ids: list[int]
    texts: dict[int, str]
    unspaced: frozenset[int] = frozenset()


class RareWordPlaceholders:
    """Copies numbers, names of two or more subwords, and any word of `length` or more.

    A name is a capitalised word that does not open its line. `capitals_mark_names` is false for a
    source language that capitalises its other nouns too.
    """

    def __init__(self, subwords: Subwords, length: int, capitals_mark_names: bool = True) -> None:
        self.subwords, self.length, self.capitals_mark_names = subwords, length, capitals_mark_names
        self.ids = subwords.placeholder_ids()
        self._bytes = subwords.byte_ids()
        self._pieces = [subwords.piece(index) for index in range(len(subwords))]
        self._opens = subwords.word_starts()
        self._spells = [
            index in self._bytes or piece == " " or any(map(str.isalnum, piece))
            for index, piece in enumerate(self._pieces)
        ]
        self._has_digit = [any(map(str.isdigit, piece)) for piece in self._pieces]

    def hide(self, ids: Sequence[int]) -> Hidden:
        """Return a source with placeholders."""
        words = self._numbered(ids, list(self._to_copy(ids)))
        texts = {index: word.text for index, word in words.items()}
        unspaced = frozenset(index for index, word in words.items() if not word.spaced)
        return Hidden(_replaced(ids, words), texts, unspaced)

    def in_both(self, source: Sequence[int], target: Sequence[int]) -> tuple[list[int], list[int]]:
        """Return a pair with placeholders for the source's words that its target repeats."""
        wanted = list(self._to_copy(source))
        spare = [self._word(target, *span) for span in self._spans(target)] if wanted else []
        partners = {}
        for word in wanted:
            if partner := next((each for each in spare if each.text == word.text), None):
                partners[word] = partner
                spare.remove(partner)
        words = self._numbered(source, list(partners))
        in_target = {index: partners[word] for index, word in words.items()}
        return _replaced(source, words), _replaced(target, in_target)

    def for_training(
        self, source: Sequence[int], target: Sequence[int], batch: int
    ) -> tuple[list[int], list[int]]:
        return self.in_both(source, target)

    def restore(self, ids: Sequence[int], source: Hidden) -> list[int]:
        """Spell out the placeholders of a translation, and drop any that stands for nothing."""
        restored: list[int] = []
        for at, index in enumerate(ids):
            if index in source.texts:
                joins = self._joins(ids[max(0, at - 3) : at], index in source.unspaced)
                text = " " * (not joins) + source.texts[index]
                restored += [self._bytes[byte] for byte in text.encode()]
            elif index not in self.ids:
                restored.append(index)
        return restored

    def _joins(self, before: Sequence[int], unspaced: bool) -> bool:
        """Whether a word follows these subwords with no space between."""
        if not before or self._spells[before[-1]]:
            return False
        return unspaced or bool(_JOINER.search("".join(self._pieces[i] for i in before)))

    def _spans(self, ids: Sequence[int]) -> Iterator[tuple[int, int]]:
        start = None
        for at, index in enumerate(ids):
            if start is not None and (self._opens[index] or not self._spells[index]):
                yield start, at
                start = None
            if start is None and self._spells[index]:
                start = at
        if start is not None:
            yield start, len(ids)

    def _to_copy(self, ids: Sequence[int]) -> Iterator[Word]:
        for start, end in self._spans(ids):
            if end - start > 1 or self._has_digit[ids[start]]:
                word = self._word(ids, start, end)
                named = start > 0 and word.text[:1].isupper() and self.capitals_mark_names
                numeric = any(map(str.isdigit, word.text))
                if word.text and (named or numeric or end - start >= self.length):
                    yield word

    def _word(self, ids: Sequence[int], start: int, end: int) -> Word:
        spaced = self._pieces[ids[start]].startswith(" ")
        return Word(self.subwords.decode(ids[start:end]), spaced, start, end)

    def _numbered(self, ids: Sequence[int], words: list[Word]) -> dict[int, Word]:
        """Words past the last placeholder stay spelt out. The first varies, so all are learnt."""
        first = sum(ids) % len(self.ids)
        return dict(zip(self.ids[first:] + self.ids[:first], words, strict=False))


def _replaced(ids: Sequence[int], words: Mapping[int, Word]) -> list[int]:
    replaced = list(ids)
    for index, word in sorted(words.items(), key=lambda item: -item[1].start):
        replaced[word.start : word.end] = [index]
    return replaced
