"""Source text as the decoder needs it, with a plan for the words that no table can know."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex
from anyascii import anyascii

from leyden.models.pbsmt.language import Language
from leyden.models.pbsmt.sentences import FIRST_WORD, UNKNOWN, Sentences
from leyden.models.pbsmt.spelling import spelling_similarity
from leyden.models.pbsmt.words import openers, tokenise, with_initial_of

_OTHER_SCRIPT = regex.compile(r"(?V1)[[\p{L}\p{M}\p{Nd}]--[\p{Latin}\p{Common}]]+")
_MIN_COGNATE, _MIN_VARIANT = 0.62, 0.68
_MIN_PART = 4  # letters in each half of a compound
_NAME_COUNT = 5  # a capitalised word seen less often is taken for a name
_MAX_CAPITALISED = 0.3  # of common words; beyond it, as in German, capitals do not mark names


class SourceText(NamedTuple):
    """Lines to decode. An UNKNOWN word is written as its spelling, and scored as its copy."""

    sentences: Sentences
    copies: np.ndarray  # target ids
    spellings: list[str]


def read(lines: Iterable[str], source: Language, target: Language) -> SourceText:
    """Keep names and numbers, and find rare words a cognate or common words to replace them."""
    ours, theirs = source.vocabulary, target.vocabulary
    capitalised = sum(word[0].isupper() for word in ours.cased[FIRST_WORD : source.common])
    capitals_mark_names = capitalised < _MAX_CAPITALISED * source.common

    def is_kept(token: str, opens: bool) -> bool:
        word = ours.ids.get(token.lower(), UNKNOWN)
        if token[0].isdigit():
            return True
        usual = ours.cased[word] or ("" if opens else token)
        rare = ours.counts[word] < _NAME_COUNT
        return capitals_mark_names and rare and token[0].isupper() and usual[:1].isupper()

    tokenised = [tokenise(line) for line in lines]
    rare = {token.lower() for tokens in tokenised for token in tokens}
    rare = {word for word in rare if ours.ids.get(word, source.common) >= source.common}
    cognates, substitutes = _resolved(sorted(rare), source, target)

    words: list[int] = []
    spellings, lengths = [], []
    for tokens in tokenised:
        start = len(words)
        for token, opens in zip(tokens, openers(tokens), strict=True):
            word = token.lower()
            if word in rare and word in source.dictionary:
                other = source.dictionary[word][0]
                usual = theirs.cased[theirs.ids.get(other, UNKNOWN)]
                ids, token = [UNKNOWN], usual or with_initial_of("" if opens else token, other)
            elif is_kept(token, opens) and not (source.romanised and word in cognates):
                ids = [UNKNOWN]
            elif word in cognates:
                ids, token = [UNKNOWN], theirs.cased[cognates[word]]
            elif word in rare:
                ids = substitutes.get(word, [UNKNOWN])
            else:
                ids = [ours.ids[word]]
            if source.romanised and target.is_latin and token.lower() not in theirs.ids:
                token = _OTHER_SCRIPT.sub(lambda found: anyascii(found[0]) or found[0], token)
            words += ids
            spellings += [token] * len(ids)
        lengths.append(len(words) - start)
    copies = [theirs.ids.get(token.lower(), UNKNOWN) for token in spellings]
    sentences = Sentences(np.array(words, dtype=np.int64), np.array(lengths, dtype=np.int64))
    return SourceText(sentences, np.array(copies, dtype=np.int64), spellings)


def _resolved(
    rare: Sequence[str], source: Language, target: Language
) -> tuple[dict[str, int], dict[str, list[int]]]:
    """Return the rare words' cognates, and for the others common source words that are close."""
    common = {word: at for word, at in source.vocabulary.ids.items() if at < source.common}
    found = _nearest(list(map(source.spelling, rare)), target.spellings, _MIN_COGNATE)
    cognates = {word: found[x] for word in rare if (x := source.spelling(word)) in found}
    variants = _nearest(rare, source.vocabulary.words[: source.common], _MIN_VARIANT)
    substitutes = {}
    for word in rare:
        halves = [
            [word[:at], word[at:]] for at in range(_MIN_PART, min(len(word) - _MIN_PART + 1, 30))
        ]
        splits = [word.split("-"), *halves]
        parts = next((parts for parts in splits if all(part in common for part in parts)), None)
        if parts:
            substitutes[word] = [common[part] for part in parts]
        elif word in variants:
            substitutes[word] = [variants[word]]
    return cognates, substitutes


def _nearest(words: Sequence[str], candidates: Sequence[str], least: float) -> dict[str, int]:
    alike = spelling_similarity(words, candidates).tocoo()
    close = np.flatnonzero(alike.data >= least)
    # The best comes last and so stays; of equals, the commonest.
    close = close[np.lexsort((-alike.col[close], alike.data[close]))]
    return {words[alike.row[at]]: int(alike.col[at]) for at in close}
