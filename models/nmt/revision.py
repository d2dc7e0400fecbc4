"""System combination by edits: a translation takes the better stretches of its rivals.

A long line has several doubtful places, and a beam's few hypotheses vary only one of them. So each
difference is judged alone, as in a confusion network (Rosti et al. 2007).
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

# Beside the network's log-probability. A word earns back about what it costs under both models.
FLUENCY, WORD, AGREEMENT = 1.2, 4.4, 0.4
_TOKEN = regex.compile(r"\s*(?:[^\s\p{P}]+|\S)")
Tokens = tuple[str, ...]


class Draft(NamedTuple):
    """A source with the network's translations, best first, and the phrases' translation.

    Attributes:
        kept: Names and numbers, which an edit may neither drop nor repeat.
    """

    source: str
    hypotheses: list[str]
    guide: str
    kept: list[str]


class Edit(NamedTuple):
    start: int
    end: int
    tokens: Tokens


_NO_EDIT = Edit(0, 0, ())


def revised(
    drafts: Sequence[Draft],
    likelihood: Callable[[list[str], list[str]], Sequence[float]],
    fluency: Callable[[list[str]], Sequence[float]],
) -> list[str]:
    """Return each draft's best hypothesis, with the edits that raise its score.

    Args:
        likelihood: The network's log-probabilities of translations, given their sources.
        fluency: A language model's log-probabilities of them.
    """
    lines = [_tokens(draft.hypotheses[0]) for draft in drafts]
    tried = [
        (number, edit)
        for number, pair in enumerate(zip(lines, drafts, strict=True))
        for edit in (_NO_EDIT, *_edits(*pair))
    ]
    sources, texts = [drafts[n].source for n, _ in tried], [_text(lines[n], x) for n, x in tried]
    scores: list[dict[Edit, float]] = [{} for _ in drafts]
    for (number, edit), text, own, fluent in zip(
        tried, texts, likelihood(sources, texts), fluency(texts), strict=True
    ):
        scores[number][edit] = own + FLUENCY * fluent + _bonus(text, drafts[number].guide)
    return [_text(line, *_gainful(each)) for line, each in zip(lines, scores, strict=True)]


def _edits(line: Tokens, draft: Draft) -> list[Edit]:
    """Return each stretch in which a rival differs from the line."""

    def counts(text: str) -> list[int]:
        return [text.count(each) for each in draft.kept]

    found = dict.fromkeys(
        Edit(start, end, rival[first:last])
        for rival in map(_tokens, (*draft.hypotheses, draft.guide))
        for kind, start, end, first, last in SequenceMatcher(None, line, rival, False).get_opcodes()
        if kind != "equal"
    )
    wanted = counts(_text(line))
    return [edit for edit in found if (text := _text(line, edit)) and counts(text) == wanted]


def _gainful(scores: dict[Edit, float]) -> Iterator[Edit]:
    """Yield the best edits, but none that touches another, for their gains would not add up."""
    touched: set[int] = set()
    for edit in sorted(scores, key=lambda edit: -scores[edit]):
        places = range(edit.start, edit.end + 1)
        if scores[edit] > scores[_NO_EDIT] and touched.isdisjoint(places):
            touched.update(places)
            yield edit


def _bonus(text: str, guide: str) -> float:
    shared = _ngrams(text) & _ngrams(guide)
    return WORD * len(_tokens(text)) + AGREEMENT * shared.total()


def _ngrams(text: str) -> Counter[Tokens]:
    words = tuple(token.strip() for token in _tokens(text.lower()))
    return Counter(words[at : at + n] for n in (1, 2, 3) for at in range(len(words) - n + 1))


def _tokens(text: str) -> Tokens:
    """Each has the space before it, so that edited text is spaced as its parts were."""
    return tuple(_TOKEN.findall(f" {text}"))


def _text(line: Tokens, *edits: Edit) -> str:
    for start, end, tokens in sorted(edits, reverse=True):
        line = line[:start] + tokens + line[end:]
    return "".join(line).strip()
