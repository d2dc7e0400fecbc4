"""What a feature can know of a word: things read off its form, or off its predicted tag."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from leyden.tasks.parser.conllu import BLANK
from leyden.tasks.parser.lexicons import by_count
from leyden.tasks.parser.transitions import Array

NO_WORD, THE_ROOT, UNKNOWN = range(3)
_FIRST = 3
_LARGEST_BAG = 24
_THIRD_IN_A_ROW = re.compile(r"(.)(?=\1\1)", re.DOTALL)
Describe = Callable[[str], Sequence[str]]


def _shape(form: str) -> str:
    kinds = "".join(["A" if x.isupper() else "a" if x.isalpha() else x for x in form])
    return _THIRD_IN_A_ROW.sub("", kinds)[:8]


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
    "shape": lambda form: [_shape(form)],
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
        self.attribute, describe = attribute, attribute.describe()
        values = Counter[str]()
        for entry, count in counts.items():
            for value in describe(entry):
                values[value] += count
        kept = [value for value in by_count(values) if values[value] >= attribute.min_count]
        self.ids = {value: n for n, value in enumerate(kept[: attribute.max_size], _FIRST)}
        self.counts = [values[value] for value in self.ids]

    def __len__(self) -> int:
        return _FIRST + len(self.ids)

    def table(self, entries: Iterable[str]) -> Array:
        """Return the ids of no word, of the root and of each entry. A bag's are a padded row."""
        describe, ids = self.attribute.describe(), self.ids
        if not self.attribute.is_bag:
            found = (ids.get(x[0], UNKNOWN) if x else UNKNOWN for x in map(describe, entries))
            return np.array([NO_WORD, THE_ROOT, *found], dtype=np.int64)
        known = ([ids[value] for value in describe(x) if value in ids] for x in entries)
        bags = [[NO_WORD], [THE_ROOT], *(bag[:_LARGEST_BAG] or [UNKNOWN] for bag in known)]
        sizes = np.array([len(bag) for bag in bags])
        table = np.full((len(bags), sizes.max()), NO_WORD, dtype=np.int64)
        table[np.arange(sizes.max()) < sizes[:, None]] = [x for bag in bags for x in bag]
        return table
