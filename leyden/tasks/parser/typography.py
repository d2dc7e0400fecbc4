"""Differences in how text is typed that make no difference to its analysis."""

import unicodedata

import regex

_STRAIGHT = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
)
# Chinese and Japanese with their punctuation, and Thai and its neighbours.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{lb=SA}\u3001-\u30ff\uff01-\uff9f]")


def straight(text: str) -> str:
    """Return text of the same length, with straight quotes and with plain spaces for fixed ones."""
    return text if text.isascii() else text.translate(_STRAIGHT)


def plain(text: str) -> str:
    """Return text with straight quotes and composed accents."""
    return text if text.isascii() else straight(unicodedata.normalize("NFC", text))


def is_unspaced(character: str) -> bool:
    """Whether it belongs to a script that has no spaces between words."""
    return bool(_UNSPACED.match(character))


def has_letters(text: str) -> bool:
    return any(map(str.isalnum, text))
