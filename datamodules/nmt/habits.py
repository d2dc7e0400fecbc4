"""What decoding learns from the training text: what it copies, and how long its lines are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import get_args

import numpy as np
import regex

from leyden.tasks.nmt import sentences, spans
from leyden.tasks.nmt.spans import WORD, CopyRules, Kind, Span

_NAMES = ("name", "opening_name")
# Words seen so seldom are the best guide to those that were never seen.
_RARE = 2
# A network knows a name that it has seen so often, and with it the name's gender and case.
_WELL_KNOWN = 30
# Names stay below this share of a text's words, and German's nouns do not.
_CAPITALISED_NOUNS = 0.2
_LOWERCASE_WORD = regex.compile(r"(?<![\p{L}@./])\p{Ll}[\p{Ll}\p{M}]++(?![@\p{Lu}]|\.\p{L})")
_MOST_CELLS, _LEAST_DICE = 300_000, 0.7
# A word that only opens sentences does so this many times for each slip.
_SURE, _MOST_OPENINGS = 20, 1000
_SPARE_SUBWORDS, _HEADROOM = 10, 1.2


def copy_rules(sources: Sequence[str], targets: Sequence[str], are_pairs: bool) -> CopyRules:
    """Work out what is copied, from pairs or else from what the two languages look like."""
    seen, copied = Counter[tuple[Kind, str]](), Counter[tuple[Kind, str]]()
    for number, line in enumerate(sources):
        for span in _with_parts(list(spans.candidates(line))):
            seen[span.kind, span.text] += 1
            if are_pairs:
                copied[span.kind, span.text] += any(span.occurrences(targets[number]))
    ordinary = {word for line in sources for word in _LOWERCASE_WORD.findall(line)}

    tried, won = (dict.fromkeys(get_args(Kind), 0.0) for _ in range(2))
    for (kind, text), count in seen.items() if are_pairs else ():
        if kind not in _NAMES or text.lower() not in ordinary:
            weight = 1 if count <= _RARE else 0.1
            tried[kind] += weight
            won[kind] += weight * copied[kind, text] / count
    alike = share_a_script([Counter("".join(side)) for side in (sources, targets)])
    # Each kind starts with one vote for what usually holds.
    usual = dict.fromkeys(get_args(Kind), True)
    usual |= dict.fromkeys(_NAMES, alike and not capitalises_nouns(sources))
    kinds = frozenset(x for x, vote in usual.items() if 2 * (won[x] + vote) > tried[x] + 1)

    uses, copies, names = Counter[str](), Counter[str](), set()
    for (kind, text), count in seen.items():
        if kind in kinds and kind != "address":
            uses[text.lower()] += count
            copies[text.lower()] += copied[kind, text] if are_pairs else count
            names |= {text.lower()} if kind in _NAMES else set()
    # One miss may be a translator's slip.
    translated = {x for x, count in uses.items() if count > 1 and 2 * copies[x] < count}
    translated |= {x for x in names if uses[x] >= _WELL_KNOWN}
    translated |= ordinary if kinds & {*_NAMES} else set()
    return CopyRules(kinds, frozenset(translated), _partners(sources, targets) if are_pairs else {})


def _partners(sources: Sequence[str], targets: Sequence[str]) -> dict[str, str]:
    """Return the words that nearly always come with one translation, and it with them."""
    ours, theirs, together = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    cells = 0
    for pair in zip(sources, targets, strict=True):
        source, target = (sorted({*WORD.findall(line)}) for line in pair)
        if (cells := cells + len(source) * len(target)) > _MOST_CELLS:
            break
        ours.update(source)
        theirs.update(target)
        together.update(product(source, target))
    often = ((x, y, count) for (x, y), count in together.items() if count > _RARE)
    by_dice = sorted((2 * count / (ours[x] + theirs[y]), x, y) for x, y, count in often)
    return {word: partner for dice, word, partner in by_dice if dice >= _LEAST_DICE}


def _with_parts(found: list[Span]) -> Iterator[Span]:
    for span in found:
        yield span
        yield from _with_parts(span.parts())


def capitalises_nouns(lines: Sequence[str]) -> bool:
    capitals = [word[0].isupper() for line in lines for word in line.split()[1:]]
    return sum(capitals) > _CAPITALISED_NOUNS * len(capitals)


def share_a_script(characters: Sequence[Counter[str]]) -> bool:
    """Whether most of each language's letters are common in every other one too."""
    letters = [Counter({x: n for x, n in each.items() if x.isalpha()}) for each in characters]
    floors = [each.total() / 500 for each in letters]
    common = [{x for x in each if each[x] >= n} for each, n in zip(letters, floors, strict=True)]
    shared = set.intersection(*common)
    return all(2 * sum(each[x] for x in shared) > each.total() for each in letters)


def usual_sentences(lines: Sequence[str], lang: str) -> int:
    """Return the most sentences to a line that a tenth of the lines show a model."""
    counts = [len(sentences.split(line, lang)) for line in lines if line]
    return int(np.quantile(counts or [1], 0.9, method="lower"))


def openings(lines: Sequence[str]) -> list[str]:
    """Return the pairs of words that open lines, and whose first is capitalised nowhere else.

    A pair is needed since one word is too little: `vitamin A is` holds no new sentence.
    """
    pairs = Counter(found[0] for found in map(sentences.OPENING.match, lines) if found)
    first = Counter(pair.split()[0] for pair in pairs.elements())
    inside = Counter(x[0].split()[0] for line in lines for x in sentences.unmarked_openings(line))
    ordinary = {word for line in lines for word in line.split()}
    sure = {x for x in first if x.lower() in ordinary and first[x] >= _SURE * (inside[x] + 1)}
    found = (x for x, count in pairs.most_common() if count > 1 and x.split()[0] in sure)
    return list(islice(found, _MOST_OPENINGS))


def length_limits(sources: Sequence[list[int]], targets: Sequence[list[int]]) -> str:
    """Return a ratio of target to source subwords, and a length, that nearly no pair passes."""
    pairs = [(len(x), len(y)) for x, y in zip(sources, targets, strict=True) if x and y]
    source, target = np.array(pairs or [(1, 1)]).T
    ratio = np.quantile((target - _SPARE_SUBWORDS) / source, 0.999, method="higher")
    return f"{_HEADROOM * max(ratio, 0):.2f} {round(_HEADROOM * target.max())}"
