"""The segmenter of checkpoints that have no learnt one: a sentence ends at a mark or a line end."""

import json
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from leyden.tasks.parser.boundaries import BoundaryClassifier
from leyden.tasks.parser.conllu import Token
from leyden.tasks.parser.tokeniser import Tokeniser, expanded
from leyden.tasks.parser.typography import has_letters


class EndMarkSegmenter:
    """Has the methods of `Segmenter`."""

    def __init__(self, vocabs: Mapping[str, Any]) -> None:
        rules = json.loads(vocabs["tokeniser"])
        self.contractions, self.endings = rules["contractions"], frozenset(rules["endings"])
        self.tokeniser = Tokeniser(BoundaryClassifier(vocabs["tokeniser/gaps"].numpy()), False)

    def tokens(self, lines: Sequence[str]) -> list[list[Token]]:
        found = self.tokeniser.tokens(lines)
        return [[expanded(x, self.contractions, x[0].lower()) for x in tokens] for tokens in found]

    def sentences(self, passages: Sequence[Sequence[str]]) -> list[list[list[Token]]]:
        found = iter(self.tokens([line for lines in passages for line in lines]))
        return [[x for _ in lines for x in self._split(next(found))] for lines in passages]

    def _split(self, tokens: list[Token]) -> Iterator[list[Token]]:
        start, ended = 0, False
        for end, ((surface, _, after), (following, _, _)) in enumerate(pairwise(tokens), 1):
            ended = surface in self.endings or (ended and not has_letters(surface))
            # A quotation mark or a bracket straight after the ending belongs to its sentence.
            apart = after or unicodedata.category(following[0]) == "Lo"
            if ended and apart and following not in self.endings:
                ended = False
                if not following[0].islower():
                    yield tokens[start:end]
                    start = end
        if tokens:
            yield tokens[start:]
