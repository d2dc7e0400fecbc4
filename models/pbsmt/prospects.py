"""Whether two corpora can teach a translator, judged in seconds and with no parallel text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leyden.models.pbsmt.anchors import grow_anchors
from leyden.models.pbsmt.contexts import count_contexts, residuals, window
from leyden.models.pbsmt.language import Language
from leyden.models.pbsmt.sentences import FIRST_WORD
from leyden.models.pbsmt.spelling import spelling_similarity

_COMPARED_WORDS, _FEWEST_PAIRS = 300, 10
_LINES_FOR_ORDER = 5000  # in more, even chance pairs recur


class Signs(NamedTuple):
    """What is measured.

    Attributes:
        agreement: The correlation, over the common words that are each other's best match in both
            directions, between how often two words meet in one text and their matches in the other.
        order: For each text, how many times as often pairs of neighbours recur as they do once the
            words of each line are shuffled.
    """

    agreement: float
    order: list[float]


def signs(corpora: Sequence[Sequence[str]], languages: Sequence[Language]) -> Signs:
    return Signs(_agreement(languages), [_order(lines) for lines in corpora])


def _agreement(languages: Sequence[Language]) -> float:
    alike = spelling_similarity(*(x.spellings[FIRST_WORD : x.common] for x in languages))
    pairs = np.array(grow_anchors(languages, alike))
    pairs = pairs[:, pairs[0] < _COMPARED_WORDS] if pairs.size else pairs
    if pairs.shape[1] < _FEWEST_PAIRS:
        return 0.0
    meetings = []
    for language, words in zip(languages, pairs, strict=True):
        counts = count_contexts(language.sentences, window(5), (language.common,) * 2)
        counts = counts[:, FIRST_WORD:]
        margins = counts.sum(1)[words], counts.sum(0)[words] / max(counts.sum(), 1)
        found = residuals(counts[words][:, words].toarray(), np.outer(*margins))
        meetings.append(found[~np.eye(len(words), dtype=bool)])
    return float(np.corrcoef(np.stack(meetings))[0, 1]) if all(x.std() for x in meetings) else 0.0


def _order(lines: Sequence[str]) -> float:
    """Words are taken as they stand between spaces, since a shuffle keeps a comma with its word."""
    split = [line.lower().split() for line in lines[:: len(lines) // _LINES_FOR_ORDER + 1]]
    ids: dict[str, int] = {}
    words = np.array([ids.setdefault(x, len(ids)) for line in split for x in line], dtype=np.int64)
    owners = np.repeat(np.arange(len(split)), [len(line) for line in split])
    shuffled = words[np.argsort(owners + np.random.default_rng(0).random(len(words)))]
    inside = owners[:-1] == owners[1:]
    real, chance = (len(np.unique((x[:-1] * len(ids) + x[1:])[inside])) for x in (words, shuffled))
    # With a small vocabulary nearly every pair recurs, and order shows in how few there are.
    return float(
        max((inside.sum() - real + 1) / (inside.sum() - chance + 1), chance / max(real, 1))
    )
