"""Cutting a line into pieces like the lines that a model was trained on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from leyden.tasks.nmt import sentences
from leyden.tasks.nmt.placeholders import Hidden, RareWordPlaceholders
from leyden.tasks.nmt.protection import Copying, SpanPlaceholders
from leyden.tasks.nmt.subwords import Subwords, normalise

# Wide forms end a clause with no space after them.
_CLAUSE_ENDS, _WIDE_CLAUSE_ENDS = tuple(",;:\u060c"), tuple("\u3001\uff0c\uff1b")
_CLOSERS = "\"')]\u00bb\u201d\u2019"


@dataclass(frozen=True)
class Cutter:
    """A model skips what follows the first sentence, unless it was trained on longer lines.

    Attributes:
        most_sentences: A line with more is cut after each.
        most_subwords: So is a longer line, and then any sentence that is still too long.
        openings: Pairs of words that show a new sentence even where no mark ends the last.
    """

    subwords: Subwords
    lang: str
    most_sentences: int
    most_subwords: int
    copying: Copying | None
    openings: frozenset[str] = frozenset()

    def pieces(self, line: str) -> list[Hidden]:
        line = normalise(line)
        marked = sentences.split(line, self.lang)
        parts = [part for x in marked for part in sentences.split_unmarked(x, self.openings)]
        if 1 < len(parts) <= self.most_sentences and len(whole := list(self._pieces(line))) == 1:
            return whole
        return [piece for part in parts for piece in self._pieces(part)]

    def _pieces(self, text: str) -> Iterator[Hidden]:
        if isinstance(self.copying, SpanPlaceholders):
            return self._protected(text, self.copying)
        (ids,) = self.subwords.encode([text])
        fits = len(self._substituted(ids).ids) <= self.most_subwords
        return map(self._substituted, [ids] if fits else self._cut(ids))

    def _substituted(self, ids: list[int]) -> Hidden:
        if isinstance(self.copying, RareWordPlaceholders):
            return self.copying.hide(ids)
        return Hidden(ids, {})

    def _protected(self, text: str, protection: SpanPlaceholders) -> Iterator[Hidden]:
        ids, texts = protection.hide(text)
        waiting, unused, slots = self._cut(ids)[::-1], iter(texts), protection.slots
        while waiting:
            ids = waiting.pop()
            places = [at for at, index in enumerate(ids) if index == slots[0]]
            if len(places) <= len(slots):
                yield protection.numbered(ids, list(islice(unused, len(places))))
            else:
                first = cut(ids, places[len(slots)], self.subwords)[0]
                waiting += [ids[len(first) :], first]

    def _cut(self, ids: list[int]) -> list[list[int]]:
        return cut(ids, self.most_subwords, self.subwords)


def cut(ids: list[int], limit: int, subwords: Subwords) -> list[list[int]]:
    """Return pieces of at most `limit` ids that join up to `ids`.

    Each is cut as late as fits: after a clause, else before a word, else anywhere.
    """
    if len(ids) <= limit:
        return [ids] if ids else []
    texts, placeholders = [subwords.piece(index) for index in ids], subwords.placeholder_ids()

    def starts_word(at: int) -> bool:
        is_placeholder = ids[at] in placeholders and ids[at - 1] != subwords.joiner_id()
        return is_placeholder or texts[at].startswith(" ")

    def starts_clause(at: int) -> bool:
        before = "".join(texts[max(0, at - 3) : at]).rstrip(_CLOSERS)
        return before.endswith(_WIDE_CLAUSE_ENDS) or (
            before.endswith(_CLAUSE_ENDS) and starts_word(at)
        )

    bounds = [0]
    while len(ids) - bounds[-1] > limit:
        latest_first = range(bounds[-1] + limit, bounds[-1], -1)
        clause = next(filter(starts_clause, latest_first), None)
        bounds.append(clause or next(filter(starts_word, latest_first), latest_first[0]))
    return [ids[start:end] for start, end in pairwise([*bounds, len(ids)])]
