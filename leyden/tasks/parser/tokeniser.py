"""Splitting plain text into sentences, tokens and words, the way that a treebank does."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from leyden.tasks.parser.boundaries import NOTHING, TOKEN_END, WORD_END, BoundaryClassifier, Chunk
from leyden.tasks.parser.conllu import Token

_MOST_GAPS = 1_000_000  # bounds the time and memory of learning
_SURE = 0.8  # a mark ends sentences if this share of its uses did
_OPENING, _CLOSING = ("Ps", "Pi"), ("Pe", "Pf", "Po")


@dataclass(frozen=True)
class Tokeniser:
    """A space always ends a token. The rest is learnt, and no language is assumed.

    Attributes:
        gaps: Where tokens, and the words of tokens such as `don't`, end.
        contractions: Tokens whose words are spelt otherwise, such as French `du`.
        endings: Tokens that end a sentence.
    """

    gaps: BoundaryClassifier
    contractions: dict[str, list[str]]
    endings: frozenset[str]

    @classmethod
    def learn(cls, sentences: Sequence[Sequence[Token]]) -> "Tokeniser":
        if all(spaced for tokens in sentences for _, _, spaced in tokens):
            sentences = [_closed_up(tokens) for tokens in sentences]
        endings = _endings(sentences)
        seen: dict[Chunk, Counter[bytes]] = defaultdict(Counter)
        # Where no space follows a sentence, its end is a gap to learn like any other.
        joints = [[first[-1], then[0]] for first, then in pairwise(sentences) if not first[-1][2]]
        for tokens in (*sentences, *joints):
            for chunk, kinds in _chunks(tokens):
                seen[chunk][kinds] += 1
                if chunk[1] and tokens[-1][0] in endings:  # a sentence may end inside a line too
                    seen[chunk[0], False][kinds] += 1
        chunks: list[Chunk] = []
        every = bytearray()
        for chunk, counts in sorted(seen.items(), key=lambda pair: -pair[1].total()):
            if len(every) < _MOST_GAPS:
                usual, count = counts.most_common(1)[0]
                repeats = (count.bit_length() + 1) // 2
                chunks += [chunk] * repeats
                every += usual * repeats
        gaps = BoundaryClassifier.learn(chunks, np.frombuffer(every, dtype=np.uint8))
        return cls(gaps, _contractions(sentences), endings)

    @classmethod
    def of(cls, vocabs: Mapping[str, Any]) -> "Tokeniser":
        rules = json.loads(vocabs["tokeniser"])
        gaps = BoundaryClassifier(vocabs["tokeniser/gaps"].numpy())
        return cls(gaps, rules["contractions"], frozenset(rules["endings"]))

    def stored(self) -> dict[str, Any]:
        rules = {"contractions": self.contractions, "endings": sorted(self.endings)}
        weights = torch.from_numpy(self.gaps.weights)
        return {"tokeniser": json.dumps(rules), "tokeniser/gaps": weights}

    def tokens(self, lines: Sequence[str], split_sentences: bool) -> list[list[list[Token]]]:
        """Return each line's sentences. A blank line has none."""
        parts = [unicodedata.normalize("NFC", line).split() for line in lines]
        found = [self._split(chunks) for chunks in self._decided(parts)]
        if not split_sentences:
            return [[tokens] if tokens else [] for tokens in found]
        return [list(self._sentences(tokens)) for tokens in found]

    def _decided(self, lines: list[list[str]]) -> Iterator[list[tuple[str, list[int]]]]:
        chunks = [[(x, n == len(line)) for n, x in enumerate(line, 1)] for line in lines]
        distinct = list(dict.fromkeys(chunk for line in chunks for chunk in line))
        kinds = dict(zip(distinct, self.gaps.kinds(distinct) if distinct else [], strict=True))
        return ([(chunk[0], kinds[chunk]) for chunk in line] for line in chunks)

    def _split(self, chunks: list[tuple[str, list[int]]]) -> list[Token]:
        tokens: list[Token] = []
        for text, kinds in chunks:
            words, start = [], 0
            for end, kind in enumerate([*kinds, TOKEN_END], 1):
                if end < len(text) and _is_one_glyph(text[end - 1], text[end]):
                    continue
                if kind != NOTHING:
                    words.append(text[start:end])
                    start = end
                if kind == TOKEN_END:
                    surface = "".join(words)
                    tokens.append((surface, self._expanded(surface) or words, end == len(text)))
                    words = []
        return tokens

    def _expanded(self, surface: str) -> list[str] | None:
        words = self.contractions.get(surface.lower())
        if words and surface[0].isupper():
            return [words[0].capitalize(), *words[1:]]
        return words

    def _sentences(self, tokens: list[Token]) -> Iterator[list[Token]]:
        start, ended = 0, False
        for end, ((surface, _, spaced), (following, _, _)) in enumerate(pairwise(tokens), 1):
            ended = surface in self.endings or (ended and not _has_letters(surface))
            # A quotation mark or a bracket straight after the ending belongs to its sentence.
            apart = spaced or unicodedata.category(following[0]) == "Lo"
            if ended and apart and following not in self.endings:
                ended = False
                if not following[0].islower():
                    yield tokens[start:end]
                    start = end
        if tokens:
            yield tokens[start:]


def _chunks(tokens: Sequence[Token]) -> Iterator[tuple[Chunk, bytes]]:
    """Yield the text between spaces, with the kind of each of its gaps."""
    text, kinds = "", bytearray()
    for number, (surface, words, spaced) in enumerate(tokens, 1):
        for word in words if "".join(words) == surface else [surface]:
            word = unicodedata.normalize("NFC", word)
            text += word
            kinds += bytes([NOTHING] * (len(word) - 1) + [WORD_END])
        kinds[-1] = TOKEN_END
        if spaced or number == len(tokens):
            yield (text, number == len(tokens)), bytes(kinds[:-1])
            text, kinds = "", bytearray()


def _closed_up(tokens: Sequence[Token]) -> list[Token]:
    """Guess at the spacing of a treebank that records none, as CoNLL-X does not."""
    closed = []
    for (surface, words, _), (following, _, _) in pairwise([*tokens, ("", [], True)]):
        clings = any(unicodedata.category(x) in _CLOSING for x in following[:1])
        clings |= following[1:2] == "'" and 2 < len(following) <= 3
        closed.append(
            (surface, words, not clings and unicodedata.category(surface[-1]) not in _OPENING)
        )
    return closed


def _contractions(sentences: Iterable[Sequence[Token]]) -> dict[str, list[str]]:
    readings: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for tokens in sentences:
        for surface, words, _ in tokens:
            spelt = () if "".join(words) == surface else tuple(word.lower() for word in words)
            readings[unicodedata.normalize("NFC", surface.lower())][spelt] += 1
    usual = {surface: counts.most_common(1)[0][0] for surface, counts in readings.items()}
    return {surface: list(words) for surface, words in usual.items() if len(words) > 1}


def _endings(sentences: Iterable[Sequence[Token]]) -> frozenset[str]:
    uses, last = Counter[str](), Counter[str]()
    for tokens in sentences:
        closing = True
        for surface, _, _ in reversed(tokens):
            if _has_letters(surface):
                closing = False
            else:
                uses[surface] += 1
                last[surface] += closing
    return frozenset(mark for mark, count in uses.items() if last[mark] >= max(2, _SURE * count))


def _is_one_glyph(before: str, after: str) -> bool:
    """Whether a combining mark, a skin tone or a joiner ties two characters together."""
    is_tone = "\U0001f3fb" <= after <= "\U0001f3ff"
    return is_tone or "\u200d" in (before, after) or unicodedata.category(after)[0] == "M"


def _has_letters(surface: str) -> bool:
    return any(map(str.isalnum, surface))
