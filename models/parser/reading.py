"""From the inputs of `predict` to sentences, with nothing of any annotation that they had."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from leyden.errors import UserError
from leyden.tasks.parser import conllu
from leyden.tasks.parser.conllu import Sentence
from leyden.tasks.parser.end_marks import EndMarkSegmenter
from leyden.tasks.parser.passages import Passage, TokenLine, passages
from leyden.tasks.parser.segmenter import Segmenter
from leyden.tasks.parser.text_sentence import TextSentence

Input = str | Sequence[str] | Sentence | TokenLine
AnySentence = Sentence | TextSentence
_BREAK = re.compile("[\t\n\r]")
_WORDS_AT_ONCE, _CHARACTERS_A_WORD = 40_000, 5


@dataclass(frozen=True)
class InputReader:
    """A new sentence's id is the number of its passage or list of tokens, and its own in that.

    Attributes:
        predicted: The columns that the model fills.
        split_sentences: If not, each line of plain text is one sentence.
    """

    segmenter: Segmenter | EndMarkSegmenter
    predicted: Sequence[int]
    split_sentences: bool

    def sentences(self, inputs: Iterable[Input]) -> Iterator[list[list[AnySentence]]]:
        """Yield each input's sentences, for as many inputs at a time as memory allows."""
        numbers, size = count(1), 0
        groups: list[list[AnySentence]] = []
        texts: list[tuple[list[AnySentence], Passage]] = []
        for place, given in enumerate(inputs, 1):
            group: list[AnySentence] = []
            groups.append(group)
            for part in self._parts(given, place, numbers):
                if isinstance(part, Passage):
                    texts.append((group, part))
                else:
                    group.append(part)
            size += len(given) // (_CHARACTERS_A_WORD if isinstance(given, str) else 1)
            if size >= _WORDS_AT_ONCE:
                self._segment(texts)
                yield groups
                groups, texts, size = [], [], 0
        self._segment(texts)
        yield groups

    def _parts(
        self, given: Input, place: int, numbers: Iterator[int]
    ) -> Sequence[AnySentence | Passage]:
        """What a file's reader has numbered keeps its number, whichever chunk or rank it is in."""
        if isinstance(given, Passage):
            return [given]
        if isinstance(given, Sentence):
            return [given.unannotated(self.predicted)]
        if isinstance(given, TokenLine):
            return [TextSentence(given.tokens, _text_of(given.tokens), f"{given.number}-1")]
        if not isinstance(given, str):
            return [TextSentence(given, _text_of(given), f"{next(numbers)}-1")] if given else []
        text = io.StringIO(given.removeprefix("\ufeff"), newline=None)
        lines = [line.rstrip("\n") for line in text]
        if conllu.opening(iter(lines))[1]:
            return [
                x.unannotated(self.predicted) for x in conllu.sentences(lines, f"input {place}")
            ]
        return [Passage.of(own, next(numbers)) for own in passages(lines)]

    def _segment(self, texts: Sequence[tuple[list[AnySentence], Passage]]) -> None:
        """Add each passage's sentences to its input's. CoNLL-U must have composed accents."""
        if not texts:
            return
        lines = [unicodedata.normalize("NFC", passage).split("\n") for _, passage in texts]
        if self.split_sentences:
            found = self.segmenter.sentences(lines)
        else:
            each = iter(self.segmenter.tokens([line for own in lines for line in own]))
            found = [list(islice(each, len(own))) for own in lines]
        for (group, passage), own in zip(texts, found, strict=True):
            group += (TextSentence.of(x, f"{passage.number}-{n}") for n, x in enumerate(own, 1))


def _text_of(words: Sequence[str]) -> str:
    """Join tokens, and refuse any that CoNLL-U cannot hold."""
    try:
        if all(map(str.strip, words)) and not _BREAK.search(text := " ".join(words)):
            return text
    except TypeError:
        pass
    word = next(x for x in words if not isinstance(x, str) or not x.strip() or _BREAK.search(x))
    raise UserError(
        f"{word!r} cannot be a token: it is blank, is no string, or holds a tab or a line end."
    )
