"""What a feature can know of a word: things read off its form, or off its predicted tag."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from operator import itemgetter

import numpy as np

from leyden.tasks.parser.batches import spans, starts_of
from leyden.tasks.parser.conllu import BLANK
from leyden.tasks.parser.lexicons import by_count
from leyden.tasks.parser.transitions import Array

NO_WORD, THE_ROOT, UNKNOWN = range(3)
_FIRST = 3
_LARGEST_BAG = 24
_THIRD_IN_A_ROW = re.compile(r"(.)(?=\1\1)", re.DOTALL)
Describe = Callable[[str], Sequence[str]]


def _shapes(forms: Sequence[str]) -> list[str]:
    kinds = {ord(x): "A" if x.isupper() else "a" if x.isalpha() else x for x in set("".join(forms))}
    long = [form.translate(kinds) for form in forms]
    short = {each: _THIRD_IN_A_ROW.sub("", each)[:8] for each in set(long)}
    return [short[each] for each in long]


def _share(form: str, has: Callable[[str], bool]) -> str:
    count = sum(map(has, form))
    return "none" if count == 0 else "all" if count == len(form) else "some"


def _capitals(form: str) -> str:
    share = _share("".join(x for x in form if x.isupper() or x.islower()), str.isupper)
    return "first" if share == "some" and form[0].isupper() else share


def _quote(form: str) -> str:
    kinds = {"Pi" if x == "`" else '"' if x in "\"'" else unicodedata.category(x) for x in form}
    kind = "Pf" if form == "''" else kinds.pop() if len(kinds) == 1 else ""
    return {"Pi": "opening", "Pf": "closing", '"': "either"}.get(kind, "none")


def is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P"


def _sized(kind: str, size: int, form: str) -> list[str]:
    form = form.lower()
    if kind == "ngrams":
        marked = f"\t{form}\t" if size > 1 else form
        return [marked[start : start + size] for start in range(len(marked) - size + 1)]
    return [] if len(form) < size else [form[:size] if kind == "prefix" else form[-size:]]


OF_FORMS: dict[str, Describe] = {
    "word": lambda form: [form],
    "lower": lambda form: [form.lower()],
    "shape": lambda form: _shapes([form]),
    "digit": lambda form: [_share(form, str.isdigit)],
    "hyphen": lambda form: [str(any(unicodedata.category(x) == "Pd" for x in form))],
    "capitals": lambda form: [_capitals(form)],
    "punctuation": lambda form: [_share(form, is_punctuation)],
    "quote": lambda form: [_quote(form)],
}
# A tag is its UPOS, XPOS and FEATS, joined by tabs.
OF_TAGS: dict[str, Describe] = {
    "tag": lambda tag: [tag],
    "upos": lambda tag: tag.split("\t")[:1],
    "xpos": lambda tag: tag.split("\t")[1:2],
    "morphology": lambda tag: [x for x in tag.split("\t")[2].split("|") if x != BLANK],
}
SIZED = re.compile(r"(prefix|suffix|ngrams)([1-9])")


@dataclass(frozen=True)
class Attribute:
    """A kind of value, and which of its values get a vector of their own."""

    name: str
    min_count: int = 1
    max_size: int | None = None

    @property
    def is_whole_word(self) -> bool:
        return self.name in ("word", "lower")

    @property
    def is_bag(self) -> bool:
        """Whether a word has several values, whose vectors are averaged."""
        return self.name.startswith(("ngrams", "morphology"))

    def describe(self) -> Describe:
        if sized := SIZED.fullmatch(self.name):
            return partial(_sized, sized[1], int(sized[2]))
        return (OF_FORMS | OF_TAGS)[self.name]


class Lexicon:
    """An attribute's values, numbered by falling count after three ids for the lack of one."""

    def __init__(self, attribute: Attribute, counts: Mapping[str, int]) -> None:
        self.attribute, values = attribute, Counter[str]()
        described: Iterable[Sequence[str]] = map(attribute.describe(), counts)
        if attribute.name == "shape":
            described = zip(_shapes(list(counts)), strict=True)
        for own, count in zip(described, counts.values(), strict=True):
            for value in own:
                values[value] += count
        kept = [value for value in by_count(values) if values[value] >= attribute.min_count]
        self.ids = {value: n for n, value in enumerate(kept[: attribute.max_size], _FIRST)}
        self.counts = [values[value] for value in self.ids]

    def __len__(self) -> int:
        return _FIRST + len(self.ids)

    def table(self, entries: Sequence[str]) -> Array:
        """Return the ids of no word, of the root and of each entry. A bag's are a padded row."""
        get = self.ids.get
        if not self.attribute.is_bag:
            found = map(get, _single_values(self.attribute, entries), repeat(UNKNOWN))
            return np.array([NO_WORD, THE_ROOT, *found], dtype=np.int64)
        values, counts = _bagged_values(self.attribute, entries)
        ids = np.array(list(map(get, values, repeat(UNKNOWN))), dtype=np.int64)
        owners = np.repeat(np.arange(len(entries)), counts)[ids != UNKNOWN]
        sizes = np.bincount(owners, minlength=len(entries))
        width = min(max(1, sizes.max(initial=0)), _LARGEST_BAG)
        table = np.full((len(entries) + 2, width), NO_WORD, dtype=np.int64)
        table[1, 0], table[2:, 0] = THE_ROOT, UNKNOWN
        kept = spans(starts_of(sizes), np.minimum(sizes, width))
        table[2:][np.arange(width) < sizes[:, None]] = ids[ids != UNKNOWN][kept]
        return table


def _single_values(attribute: Attribute, entries: Sequence[str]) -> Iterable[str]:
    """As `describe`, without a call for each word where it can: that is much of a fast parse."""
    if sized := SIZED.fullmatch(attribute.name):  # the affix of a shorter word is in no lexicon
        part = slice(int(sized[2])) if sized[1] == "prefix" else slice(-int(sized[2]), None)
        return map(itemgetter(part), map(str.lower, entries))
    if attribute.name == "lower":
        return map(str.lower, entries)
    if attribute.name == "shape":
        return _shapes(entries)
    return (x[0] for x in map(attribute.describe(), entries))


def _bagged_values(attribute: Attribute, entries: Sequence[str]) -> tuple[list[str], list[int]]:
    """Return the entries' values end to end, and how many each has."""
    if (sized := SIZED.fullmatch(attribute.name)) and (size := int(sized[2])) > 1:
        marked = [f"\t{entry.lower()}\t" for entry in entries]
        values = [x[start : start + size] for x in marked for start in range(len(x) - size + 1)]
        return values, [max(0, len(x) - size + 1) for x in marked]
    bags = list(map(attribute.describe(), entries))
    return list(chain.from_iterable(bags)), list(map(len, bags))
