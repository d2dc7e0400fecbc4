"""Cutting the text between spaces into tokens, and those into words, as a treebank does."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leyden.tasks.parser.boundaries import NOTHING, TOKEN_END, WORD_END, BoundaryClassifier, Chunk
from leyden.tasks.parser.conllu import Token
from leyden.tasks.parser.typography import has_letters, plain, straight

_MOST_GAPS = 1_000_000  # bounds the time and memory of learning
_CHUNK = re.compile(r"(\S+)(\s*)")


@dataclass(frozen=True)
class Tokeniser:
    """Here a space always ends a token. The rest is learnt, and no language is assumed.

    Attributes:
        gaps: Where tokens, and the words of tokens such as `don't`, end.
        folds_quotes: Curly quotes are read as straight ones. Older tokenisers learnt them apart.
    """

    gaps: BoundaryClassifier
    folds_quotes: bool = True

    @classmethod
    def learn(cls, sentences: Sequence[Sequence[Token]]) -> "Tokeniser":
        """Learn from tokens that hold no spaces."""
        seen: dict[Chunk, Counter[bytes]] = defaultdict(Counter)
        # Where no space follows a sentence, its end is a gap to learn like any other.
        joints = [[first[-1], then[0]] for first, then in pairwise(sentences) if not first[-1][2]]
        for tokens in (*sentences, *joints):
            for chunk, kinds in _chunks(tokens):
                seen[chunk][kinds] += 1
                if chunk[1] and not has_letters(tokens[-1][0]):  # a sentence may end inside a line
                    seen[chunk[0], False][kinds] += 1
        chunks: list[Chunk] = []
        every = bytearray()
        for chunk, counts in sorted(seen.items(), key=lambda pair: -pair[1].total()):
            if len(every) < _MOST_GAPS:
                usual, count = counts.most_common(1)[0]
                repeats = (count.bit_length() + 1) // 2
                chunks += [chunk] * repeats
                every += usual * repeats
        return cls(BoundaryClassifier.learn(chunks, np.frombuffer(every, dtype=np.uint8)))

    def tokens(self, lines: Sequence[str]) -> list[list[Token]]:
        """Return each line's tokens. A space follows the last."""
        parts = [_CHUNK.findall(line.rstrip() + " ") for line in lines]
        chunks = [[(x, n == len(line)) for n, (x, _) in enumerate(line, 1)] for line in parts]
        distinct = list(dict.fromkeys(chunk for line in chunks for chunk in line))
        seen = [(straight(x), last) for x, last in distinct] if self.folds_quotes else distinct
        kinds = self.gaps.kinds(seen) if distinct else []
        cut = {chunk: _cut(chunk[0], own) for chunk, own in zip(distinct, kinds, strict=True)}
        found: list[list[Token]] = [[] for _ in lines]
        for tokens, own_chunks, own_parts in zip(found, chunks, parts, strict=True):
            for chunk, (_, after) in zip(own_chunks, own_parts, strict=True):
                tokens += cut[chunk]
                tokens[-1] = (*tokens[-1][:2], after)
        return found


def expanded(token: Token, contractions: Mapping[str, Sequence[str]], key: str) -> Token:
    """Return a token such as French `du` with its words, if they are listed under its key."""
    if not (words := contractions.get(key)):
        return token
    first = words[0].capitalize() if token[0][0].isupper() else words[0]
    return token[0], [first, *words[1:]], token[2]


def _cut(text: str, kinds: Sequence[int]) -> list[Token]:
    tokens: list[Token] = []
    words, start = [], 0
    for end, kind in enumerate([*kinds, TOKEN_END], 1):
        if kind == NOTHING or (end < len(text) and _is_one_glyph(text[end - 1], text[end])):
            continue
        words.append(text[start:end])
        start = end
        if kind == TOKEN_END:
            tokens.append(("".join(words), words, ""))
            words = []
    return tokens


def _chunks(tokens: Sequence[Token]) -> Iterator[tuple[Chunk, bytes]]:
    """Yield the text between spaces, with the kind of each of its gaps."""
    text, kinds = "", bytearray()
    for number, (surface, words, after) in enumerate(tokens, 1):
        for word in map(plain, words if "".join(words) == surface else [surface]):
            text += word
            kinds += bytes([NOTHING] * (len(word) - 1) + [WORD_END])
        kinds[-1] = TOKEN_END
        if after or number == len(tokens):
            yield (text, number == len(tokens)), bytes(kinds[:-1])
            text, kinds = "", bytearray()


def _is_one_glyph(before: str, after: str) -> bool:
    """Whether a combining mark, a skin tone or a joiner ties two characters together."""
    is_tone = "\U0001f3fb" <= after <= "\U0001f3ff"
    return is_tone or "\u200d" in (before, after) or unicodedata.category(after)[0] == "M"
