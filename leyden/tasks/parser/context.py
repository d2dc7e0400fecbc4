"""What a segmenter knows of the gap after a token: the words, shapes and classes around it."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from leyden.tasks.parser.batches import spans, starts_of
from leyden.tasks.parser.boundaries import hashed
from leyden.tasks.parser.conllu import Token
from leyden.tasks.parser.lexicons import normalised
from leyden.tasks.parser.logistic import BITS
from leyden.tasks.parser.transitions import Array
from leyden.tasks.parser.typography import has_letters

# From a word's key to the number of its commonest tag. An unknown word has 0.
Classes = Mapping[str, int]

# A view and an offset: 0 is the token before the gap, and 1 the one after. The views are the word,
# its shape, class and ending, whether a space follows, and the tokens since and until a mark.
# Stored weights depend on this list and on its order.
_TEMPLATES = (
    "; w-2; w-1; w0; w1; w2; w-1 w0; w0 w1; w1 w2; e0; e1; e-1 w0; e-1 w0 s1; s0; s1; s0 s1; "
    "s-1 s0 s1; s0 s1 s2; s0 g0 s1; g-1 s0 g0 s1 g1; w0 g0; w0 s1; w0 s0; s0 w1; w1 s1; "
    "w-1 w0 s1; c0; c1; c-1 c0; c0 c1; c1 c2; c-1 w0; w0 c1; c0 w1; w1 c2; c-2 c-1 c0; c-1 c0 c1; "
    "c0 c1 c2; c1 c2 c3; c1 s1; s0 c1 s1; c0 c1 s1; c0 s0 c1 s1; c1 s1 c2 s2; c-1 s-1 c0 s0 s1; "
    "d0 s0 s1; d0 c1 s1; u0 s0 s1"
)
# The classes of the two and of the three tokens from an offset on, read as one word.
_OF_SPACED_WORDS = "; p0; p-1 p0 p1; p-1 p0; p0 p1; t-1 p0; t0 p0; p0 c0 c1; p0 s0 s1"
_REACH = 3
_DISTANCES = (1, 2, 3, 4, 6, 9, 15)
_REPEATS = re.compile(r"([^9])\1\1+")


def key(surface: str) -> str:
    return normalised(surface).lower()


def classes_of(tagged: Counter[tuple[str, int]]) -> dict[str, int]:
    """Return each word's commonest class, given the counts of its key with each."""
    return dict(sorted(tagged, key=lambda pair: (tagged[pair], pair)))


def features(
    passages: Sequence[Sequence[Token]], classes: Sequence[Classes], spaced_words: bool = False
) -> Array:
    """Return `[tokens, features]` numbers, for the passages' tokens end to end.

    Args:
        classes: One for each of as many equal parts of the tokens. In training, a part's classes
            come from the other parts, so that it has as many unknown words as new text would.
        spaced_words: Also look neighbours up together, as a word that holds spaces.
    """
    lengths = np.array([len(tokens) for tokens in passages], dtype=np.int64)
    places = spans(starts_of(lengths + _REACH) + _REACH, lengths)
    rows: dict[str, int] = {}
    numbers = [rows.setdefault(token[0], len(rows)) for tokens in passages for token in tokens]
    distinct = [key(surface) for surface in rows]
    keys = [distinct[number] for number in numbers]
    bounds = np.linspace(0, len(keys), len(classes) + 1).astype(int).tolist()

    def view(values: Sequence[int] | Array) -> Array:
        padded = np.zeros(lengths.sum() + _REACH * (len(lengths) + 1), dtype=np.uint64)
        padded[places] = np.asarray(values, dtype=np.uint64) + np.uint64(1)
        return padded

    def looked_up(words: Sequence[str]) -> Array:
        parts = zip(classes, pairwise(bounds), strict=True)
        return view([own.get(x, 0) for own, part in parts for x in words[slice(*part)]])

    spelt = np.array([_spelling(x) for x in rows], dtype=np.int64).reshape(-1, 4)[numbers]
    views = {name: view(column) for name, column in zip("wse", spelt.T, strict=False)}
    views["c"] = looked_up(keys)
    views["g"] = view([bool(token[2]) for tokens in passages for token in tokens])
    views["d"], views["u"] = _distances(view(1 - spelt[:, 3]) != 2)
    if spaced_words:
        goes_on = (np.diff(places) == 1).tolist()
        second = [x if same else "" for x, same in zip(keys[1:], goes_on, strict=True)] + [""]
        pairs = [f"{x} {y}" for x, y in zip(keys, second, strict=True)]
        views["p"] = looked_up(pairs)
        views["t"] = looked_up([f"{x} {y}" for x, y in zip(pairs, [*second[1:], ""], strict=True)])
    templates = (_TEMPLATES + _OF_SPACED_WORDS * spaced_words).split(";")
    columns = ([views[x[0]][places + int(x[1:])] for x in each.split()] for each in templates)
    found = np.empty((len(places), len(templates)), dtype=np.int32)
    for number, parts in enumerate(columns):
        found[:, number] = hashed(number, parts, len(places), BITS)
    return found


def _distances(is_mark: Array) -> tuple[Array, Array]:
    """Return how far back, and how far on, the nearest mark or edge of the passage is."""
    places, marks = np.arange(len(is_mark)), np.flatnonzero(is_mark)
    before = marks[np.maximum(np.searchsorted(marks, places) - 1, 0)]
    after = marks[np.minimum(np.searchsorted(marks, places, "right"), len(marks) - 1)]
    since, until = (np.digitize(x, _DISTANCES) for x in (places - before, after - places))
    return since.astype(np.uint64), until.astype(np.uint64)


@lru_cache(maxsize=1 << 15)
def _spelling(surface: str) -> tuple[int, ...]:
    """Return numbers for the word, its shape and its ending, and whether it is a mark."""
    form = normalised(surface)
    shape = "".join(["A" if x.isupper() else "a" if x.isalpha() else x for x in form])
    shape = _REPEATS.sub(r"\1\1", shape)
    texts = (form.lower(), shape[:4] + shape[4:][-2:], form.lower()[-3:])
    return (*(zlib.crc32(x.encode("utf-8", "replace")) for x in texts), not has_letters(form))
