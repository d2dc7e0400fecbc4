"""Which column of a table, key of an object or variant of a TMX unit holds which language."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from leyden.errors import UserError

if TYPE_CHECKING:
    from langcodes import Language

_SIDES = (
    {"source", "src", "input", "original"},
    {"target", "tgt", "trg", "output", "translation", "reference"},
)
# Words that may stand beside a language's name, as in `text_en` or `English sentence`.
_FILLERS = {"text", "sentence", "sentences", "segment", "word", "words", "phrase", "translations"}
_ROW_NUMBERS = {"id", "no"}  # far more often than Indonesian and Norwegian
_LONGEST_NAME = 60


class Record(NamedTuple):
    """One example's named values, and where it stands in its file, such as `line 7`."""

    place: str
    fields: dict[str, Any]


class Columns:
    """Finds the languages among names, and remembers what it assumed.

    Args:
        langs: The wanted codes.
        given: The value of --data.columns: a name or a number for each of them, or nothing.

    Attributes:
        notes: What the user should know of how the file was read.
    """

    def __init__(self, langs: Sequence[str], given: Sequence[str]) -> None:
        self.langs, self.given = langs, given
        self.notes: list[str] = []

    @property
    def numbered(self) -> bool:
        """Whether the user has given columns by number, and so says that there is no header."""
        return bool(self.given) and all(map(str.isdecimal, self.given))

    def match(self, names: Sequence[str], where: str) -> dict[str, str]:
        """Return the name that holds each language, leaving out those that none does."""
        if self.given:
            return {
                x: name for x, name in zip(self.langs, self.given, strict=True) if name in names
            }
        found: dict[str, str] = {}
        for fits in (_is_code, _is_language, _is_row_number):
            for lang in (lang for lang in self.langs if lang not in found):
                fitting = [x for x in names if x not in found.values() and fits(x, lang)]
                if len(fitting) > 1:
                    raise UserError(
                        f"{where}: {' and '.join(map(repr, fitting))} could each be {lang}. Name "
                        "one for each language with --data.columns."
                    )
                found.update((lang, name) for name in fitting)
        if not found and len(self.langs) == 2 and (sides := source_and_target(names)):
            return dict(zip(self.langs, sides, strict=True))
        return found

    def note_sides(self, found: dict[str, str]) -> None:
        """Say so if `match` had only a source and a target to go by."""
        if not self.given and (sides := source_and_target(list(found.values()))):
            self.in_order(sides)

    def in_order(self, names: Sequence[str], kind: str = "") -> dict[str, str]:
        """Take columns that do not say their languages to follow --data.langs."""
        found = dict(zip(self.langs, names, strict=True))
        taken = " and ".join(f"{kind}{name} as {lang}" for lang, name in found.items())
        if (note := f"names no languages, so --data.langs takes {taken}") not in self.notes:
            self.notes.append(note)
        return found

    def is_heading(self, name: str) -> bool:
        """Whether a cell reads as a column's name, and not as a sentence."""
        if len(name) > _LONGEST_NAME or not (words := _words(name)) or name[-1] in ".!?":
            return False
        usual = _FILLERS.union(*_SIDES, {"id", "a", "b"})
        return (
            all(word.rstrip("0123456789") in usual or word.isdecimal() for word in words)
            or any(_is_code(name, lang) or _is_language(name, lang) for lang in self.langs)
            or _is_any_language(name)
        )


def source_and_target(names: Sequence[str]) -> list[str]:
    """Return the two names, such as `src` and `tgt`, that give a side but no language, if any."""
    plain = [name for name in names if _words(name) == ["text"]]
    sides = [[name for name in names if _is_side(name, side)] or plain for side in _SIDES]
    found = [side[0] for side in sides if len(side) == 1]
    return found if len(set(found)) == 2 else []


def _words(name: str) -> list[str]:
    return re.findall(r"[^\s_./:()\[\]-]+", name.casefold())


def _is_side(name: str, side: set[str]) -> bool:
    words = {*_words(name)} - _FILLERS
    return bool(words) and words <= side


def _is_code(name: str, lang: str) -> bool:
    return _words(name) == _words(lang) and name.casefold() not in _ROW_NUMBERS


def _is_row_number(name: str, lang: str) -> bool:
    return _words(name) == _words(lang)


def _is_language(name: str, lang: str) -> bool:
    """Whether a name such as `en-GB`, `eng_Latn`, `text_en` or `English (UK)` means `lang`."""
    if len(name) > _LONGEST_NAME or name.casefold() in _ROW_NUMBERS:
        return False
    words = [word for word in _words(name) if word not in _FILLERS.union(*_SIDES)]
    if words == _words(lang):
        return True
    wanted = _language(lang)
    if wanted is None or not words:
        return False
    # A tag holds no spaces, unlike a sentence that happens to open with `en` or `de`.
    named = _language("-".join(words)) if len(words) == 1 or " " not in name else None
    if named is None or named.language != wanted.language:
        plain = [x for x in _words(name.partition("(")[0]) if x in words]
        return " ".join(plain) in _names_of(str(wanted.language))
    parts = ((named.script, wanted.script), (named.territory, wanted.territory))
    return all(ours == theirs or None in (ours, theirs) for ours, theirs in parts)


def _is_any_language(name: str) -> bool:
    import langcodes

    # Most three-letter words are some language's code, so those count only with a subtag.
    if re.fullmatch(r"[A-Za-z]{2}|[A-Za-z]{2,3}[-_]\w+", name):
        return _language(name) is not None
    try:
        return langcodes.find(name, "en").display_name().casefold() == name.casefold()
    except LookupError:
        return False


@cache
def _language(tag: str) -> "Language | None":
    import langcodes

    tag = tag.replace("_", "-")
    if not (tag.isascii() and langcodes.tag_is_valid(tag)):
        return None
    language = langcodes.Language.get(tag).prefer_macrolanguage()
    return language if language.language else None


@cache
def _names_of(code: str) -> set[str]:
    """Return a language's names in itself and in the languages that headers are often in."""
    import langcodes

    language = langcodes.Language.get(code)
    written_in = (code, "en", "de", "es", "fr", "it", "ja", "pt", "ru", "zh")
    return {" ".join(_words(language.language_name(each))) for each in written_in}
