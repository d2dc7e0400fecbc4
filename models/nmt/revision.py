"""System combination by edits: a translation takes the better stretches of its rivals.

A long line has several doubtful places, and a beam's few hypotheses vary only one of them. So each
difference is judged alone, as in a confusion network (Rosti et al. 2007).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import reduce
from operator import le
from typing import NamedTuple

import regex

# Beside the network's log-probability. A word earns back about what it costs under both models.
FLUENCY, WORD, AGREEMENT = 1.2, 4.4, 0.4
_INTACT = 20.0  # for mending a name or a number, which outweighs nearly any loss of fluency
_NUMBER = r"\d+(?:[.,:]\d+)*"
# An elided word is spelt to suit the next, so the two are one token.
_TOKEN = regex.compile(rf"\s*(?:(?:{_NUMBER}|[^\s\p{{P}}]|(?<=\w)['\u2019](?=\w))+|\S)")
Tokens = tuple[str, ...]


class Draft(NamedTuple):
    """A source with the network's translations, best first, and the phrases' translation.

    Attributes:
        copied: The source's texts that stand behind placeholders.
        capitals_mark_names: False for a source language that capitalises its other nouns too.
    """

    source: str
    hypotheses: list[str]
    guide: str
    copied: Sequence[str] = ()
    capitals_mark_names: bool = True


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
    lines = list(map(_Line, drafts))
    tried = [(line, edit, line.text(edit)) for line in lines for edit in line.edits()]
    sources, texts = [line.draft.source for line, *_ in tried], [text for *_, text in tried]
    scored = zip(tried, likelihood(sources, texts), fluency(texts), strict=True)
    for (line, edit, text), own, fluent in scored:
        line.scores[edit] = own + FLUENCY * fluent + line.bonus(text)
    return [line.best() for line in lines]


class _Line:
    """A draft's best hypothesis, and the score that it would have with each edit alone."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.tokens = draft, _tokens(draft.hypotheses[0])
        self.scores: dict[Edit, float] = {}
        self._guide = _ngrams(draft.guide)
        kept = {*regex.findall(_NUMBER, draft.source)}
        kept |= {text for text in draft.copied if text in draft.guide}
        self._kept = {text: _count(text, draft.source) for text in kept}

    def edits(self) -> list[Edit]:
        """Return no edit and then each stretch in which a rival differs, if any is in doubt."""
        draft = self.draft
        rest = reduce(lambda text, x: text.replace(x, ""), draft.copied, draft.source)
        if draft.hypotheses[0] == draft.guide or not any(map(str.isalpha, rest)):
            return []
        found = dict.fromkeys(
            Edit(start, end, rival[first:last])
            for rival in map(_tokens, (*draft.hypotheses[1:], draft.guide))
            for kind, start, end, first, last in _differences(self.tokens, rival)
            if kind != "equal"
        )
        return [_NO_EDIT, *(x for x in found if not self._loses_a_name(x))]

    def bonus(self, text: str) -> float:
        shared = (_ngrams(text) & self._guide).total()
        return WORD * len(_tokens(text)) + AGREEMENT * shared - _INTACT * sum(self._astray(text))

    def best(self) -> str:
        """Take the best edits, but none that touches another, for their gains would not add up."""
        taken: list[Edit] = []
        for edit in sorted(self.scores, key=lambda edit: -self.scores[edit]):
            if self.scores[edit] <= self.scores[_NO_EDIT]:
                break
            if all(edit.end < other.start or other.end < edit.start for other in taken):
                before, after = self.text(*taken), self.text(*taken, edit)
                if after and all(map(le, self._astray(after), self._astray(before))):
                    taken.append(edit)
        return self.text(*taken) if taken else self.draft.hypotheses[0]

    def text(self, *edits: Edit) -> str:
        line = self.tokens
        for start, end, tokens in sorted(edits, reverse=True):
            line = line[:start] + tokens + line[end:]
        return "".join(line).strip()

    def _astray(self, text: str) -> list[int]:
        """Count the missing or extra uses of each number, and of each word that both copy."""
        return [abs(_count(each, text) - count) for each, count in self._kept.items()]

    def _loses_a_name(self, edit: Edit) -> bool:
        """A name may give way to another spelling of it, but not to nothing."""
        if not self.draft.capitals_mark_names or any(map(_is_name, edit.tokens)):
            return False
        names = filter(_is_name, self.tokens[edit.start : edit.end])
        return any(_count(name.strip(), self.draft.source) for name in names)


def _differences(line: Tokens, rival: Tokens) -> Sequence[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, line, rival, autojunk=False).get_opcodes()


def _is_name(token: str) -> bool:
    return len(word := token.strip()) > 1 and word.istitle()


def _count(part: str, text: str) -> int:
    """Count whole uses, so that 5 is not found in 15 or in 1.5, though it is in 5th."""
    if part not in text:
        return 0
    before, after = r"(?<!\d[.,:]?)", r"(?![.,:]?\d)"
    if not part[-1].isdigit():
        before, after = r"(?<!\w)", r"(?!\w)"
    return len(regex.findall(before + regex.escape(part) + after, text))


def _ngrams(text: str) -> Counter[Tokens]:
    words = tuple(token.strip() for token in _tokens(text.lower()))
    return Counter(words[at : at + n] for n in (1, 2, 3) for at in range(len(words) - n + 1))


def _tokens(text: str) -> Tokens:
    """Each has the space before it, so that edited text is spaced as its parts were."""
    return tuple(_TOKEN.findall(f" {text}"))
