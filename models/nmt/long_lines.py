"""Cutting a line that is longer than anything a model was trained on."""

import re
from collections.abc import Callable
from itertools import pairwise

from leyden.tasks.nmt.subwords import Subwords

# Wide forms end a sentence or clause with no space after them.
_SENTENCE_ENDS, _WIDE_SENTENCE_ENDS = tuple(".!?\u2026\u0964\u061f"), tuple("\u3002\uff01\uff1f")
_CLAUSE_ENDS, _WIDE_CLAUSE_ENDS = tuple(",;:\u060c"), tuple("\u3001\uff0c\uff1b")
# An initial, a dotted form such as p.m., or a title such as Mr. or Mme.
_ABBREVIATION = re.compile(r"(\b[A-Z]|\.\w|\b(Mrs?|Ms|Mme|Mlle|Dr|Prof|St|Ste|Jr|Sr|Nr|vs))\.$")
_CLOSERS = "\"')]\u00bb\u201d\u2019"


def cut(ids: list[int], limit: int, subwords: Subwords) -> list[list[int]]:
    """Return pieces of at most `limit` ids that join up to `ids`.

    A long line is cut after every sentence, because models trained on single sentences skip
    the rest of a paragraph. A long sentence is cut as late as fits: after a clause, else before
    a word, else anywhere.
    """
    if len(ids) <= limit:
        return [ids] if ids else []
    texts = [subwords.piece(index) for index in ids]
    cased = not subwords.decode(ids).islower()

    def starts_word(at: int) -> bool:
        return texts[at].startswith(" ")

    def follows(marks: tuple[str, ...], wide_marks: tuple[str, ...]) -> Callable[[int], bool]:
        def test(at: int) -> bool:
            before = "".join(texts[max(0, at - 3) : at]).rstrip(_CLOSERS)
            return before.endswith(wide_marks) or (before.endswith(marks) and starts_word(at))

        return test

    follows_stop = follows(_SENTENCE_ENDS, _WIDE_SENTENCE_ENDS)

    def starts_sentence(at: int) -> bool:
        if not follows_stop(at):
            return False
        before, after = "".join(texts[max(0, at - 6) : at]), "".join(texts[at : at + 2]).lstrip()
        # In lowercased text, a lowercase letter says nothing.
        return not _ABBREVIATION.search(before) and not (cased and after[:1].islower())

    starts_clause = follows(_CLAUSE_ENDS, _WIDE_CLAUSE_ENDS)
    bounds = [0]
    for end in [*filter(starts_sentence, range(1, len(ids))), len(ids)]:
        while end - bounds[-1] > limit:
            latest_first = range(bounds[-1] + limit, bounds[-1], -1)
            clause = next(filter(starts_clause, latest_first), None)
            bounds.append(clause or next(filter(starts_word, latest_first), latest_first[0]))
        bounds.append(end)
    return [ids[start:end] for start, end in pairwise(bounds)]
