"""Lines into lowercased words, and words back into cased and spaced lines."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from leyden.models.pbsmt.sentences import FIRST_WORD, UNKNOWN, WORD_BITS, Sentences
from leyden.tasks.nmt.subwords import normalise

MAX_WORDS = 2**WORD_BITS


@cache
def _pattern() -> re.Pattern[str]:
    # \w leaves out the combining marks and joiners that many scripts spell with.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letters = rf"[\w{marks}\u200c\u200d]+"
    return re.compile(rf"( ?)(\d+(?:[.,:]\d+)+|{letters}(?:[-']{letters})*|\S)")


def spaced_tokens(line: str) -> Iterator[tuple[bool, str]]:
    """Yield each token, and whether a space came before it."""
    for space, token in _pattern().findall(normalise(line).replace("\u2019", "'")):
        head, apostrophe, tail = token.partition("'")
        if not head or not apostrophe:
            yield bool(space), token
            continue
        # The shorter side is the clitic, and keeps the apostrophe: l' homme, man 's.
        left = len(head) <= len(tail)
        yield bool(space), head + apostrophe if left else head
        yield False, tail if left else apostrophe + tail


def tokenise(line: str) -> list[str]:
    """Split off punctuation and clitics, keeping case."""
    return [token for _, token in spaced_tokens(line)]


def openers(tokens: Sequence[str]) -> list[bool]:
    """Mark the tokens that may start a sentence, whose capitals say nothing about the word."""
    return [at == 0 or tokens[at - 1] in '.!?"' for at in range(len(tokens))]


def _sides(tokens: Sequence[str]) -> list[tuple[str, bool]]:
    """Tell a token's odd uses in a line from its even ones, as quotes open and then close."""
    odd: dict[str, bool] = {}
    keys = []
    for token in map(str.lower, tokens):
        odd[token] = not odd.get(token, False)
        keys.append((token, odd[token]))
    return keys


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] in "PS"


class Vocabulary:
    """A corpus's lowercased words, commonest first, with their usual case and spacing."""

    def __init__(self, lines: Sequence[str]) -> None:
        counts: Counter[str] = Counter()
        forms: Counter[str] = Counter()
        # Votes for writing a mark against the token before it, and against the one after it.
        self._joins_left: Counter[tuple[str, bool]] = Counter()
        self._joins_right: Counter[tuple[str, bool]] = Counter()
        for line in lines:
            spaced = list(spaced_tokens(line))
            tokens = [token for _, token in spaced]
            counts.update(map(str.lower, tokens))
            forms.update(
                token for token, opens in zip(tokens, openers(tokens), strict=True) if not opens
            )
            keys = _sides(tokens)
            for (space, _), before, after in zip(spaced[1:], keys, keys[1:], strict=False):
                if _is_mark(after[0][0]):
                    self._joins_left[after] += -1 if space else 1
                # A space missing before a mark is put down to that mark.
                if _is_mark(before[0][-1]) and not _is_mark(after[0][0]):
                    self._joins_right[before] += -1 if space else 1
        ranked = sorted(counts, key=lambda word: (-counts[word], word))[: MAX_WORDS - FIRST_WORD]
        self.words = [""] * FIRST_WORD + ranked
        self.counts = np.array([counts[word] for word in self.words], dtype=np.int64)
        usual = {form.lower(): form for form, _ in reversed(forms.most_common())}
        self.cased = [usual.get(word, word) for word in self.words]
        self.apostrophe = max("'\u2019", key=lambda x: sum(line.count(x) for line in lines))

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words[FIRST_WORD:], FIRST_WORD)}

    def state(self) -> list[Any]:
        """Return it in values that suit JSON."""
        joins = [list(votes.items()) for votes in (self._joins_left, self._joins_right)]
        return [self.words, self.cased, self.counts.tolist(), self.apostrophe, *joins]

    @classmethod
    def from_state(cls, state: list[Any]) -> "Vocabulary":
        found = cls([])
        found.words, found.cased, counts, found.apostrophe, *joins = state
        found.counts = np.array(counts, dtype=np.int64)
        for votes, saved in zip((found._joins_left, found._joins_right), joins, strict=True):
            votes.update({(token, is_odd): count for (token, is_odd), count in saved})
        return found

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, lines: Iterable[Sequence[str]]) -> Sentences:
        """Return the ids of tokenised lines."""
        ids, lengths = array("q"), array("q")
        for tokens in lines:
            ids.extend([self.ids.get(token.lower(), UNKNOWN) for token in tokens])
            lengths.append(len(tokens))
        return Sentences(np.array(ids, dtype=np.int64), np.array(lengths, dtype=np.int64))

    def detokenise(self, tokens: Sequence[str]) -> str:
        """Join tokens with the spaces that the corpus would have."""
        joined = zip(tokens, self.joins(tokens), strict=True)
        return "".join(token if joins else f" {token}" for token, joins in joined)

    def joins(self, tokens: Sequence[str]) -> list[bool]:
        """Say of each token whether no space comes before it."""
        return [True][: len(tokens)] + [
            _joins(self._joins_right, before) or _joins(self._joins_left, after)
            for before, after in pairwise(_sides(tokens))
        ]


def _joins(votes: Counter[tuple[str, bool]], key: tuple[str, bool]) -> bool:
    # Only a mark with a real habit at its even uses may differ from its odd ones.
    return (votes[key] if abs(votes[key]) > 2 else votes[key[0], True]) > 0


def with_initial_of(source: str, line: str) -> str:
    """Capitalise a line's first letter, unless the source's is a small one."""
    model = next((character for character in source if character.isalnum()), "")
    at = next((at for at, character in enumerate(line) if character.isalnum()), None)
    if at is None or not model.isupper():
        return line
    return line[:at] + line[at].title() + line[at + 1 :]
