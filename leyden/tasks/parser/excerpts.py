"""Held-out text as the treebank segments it and as a segmenter does, cut where the two agree."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise

from leyden.tasks.parser import running_text
from leyden.tasks.parser.conllu import Sentence, Token, text_of
from leyden.tasks.parser.end_marks import EndMarkSegmenter
from leyden.tasks.parser.segmenter import Segmenter


class Excerpt:
    """Sentences in a row. It is no dataclass, so that Lightning does not search it for tensors.

    Attributes:
        gold: The treebank's.
        found: Those that the segmenter found in the same text.
        start: The first gold sentence's place in its split.
    """

    __slots__ = ("found", "gold", "start")

    def __init__(
        self, gold: Sequence[Sentence], found: Sequence[Sequence[Token]], start: int = 0
    ) -> None:
        self.gold, self.found, self.start = gold, found, start

    def __len__(self) -> int:
        return sum(map(len, self.gold))


def excerpts(
    sentences: Sequence[Sentence], segmenter: Segmenter | EndMarkSegmenter
) -> list[Excerpt]:
    """Segment whole paragraphs, and only then cut them, so that no cut gives an end away."""
    gold = [composed(sentence.tokens()) for sentence in sentences]
    parts = running_text.paragraphs(sentences)
    texts = [text_of(running_text.joined(gold[part.start : part.stop])) for part in parts]
    found = [x for own in segmenter.sentences([[text] for text in texts if text]) for x in own]
    theirs, ours = (
        {end: n for n, end in enumerate(accumulate(sum(map(size, x)) for x in side), 1)}
        for side in (gold, found)
    )
    cuts = [(0, 0), *((n, ours[end]) for end, n in theirs.items() if end in ours)]
    return [Excerpt(sentences[a:b], found[c:d], a) for (a, c), (b, d) in pairwise(cuts)]


def composed(tokens: Sequence[Token]) -> list[Token]:
    """Return tokens with their accents composed, as `predict` composes those of its text."""
    return [(unicodedata.normalize("NFC", x), words, after) for x, words, after in tokens]


def size(token: Token) -> int:
    """Return a token's characters, less any spaces, by which two segmentations are aligned."""
    return len("".join(token[0].split()))
