"""Learning a segmenter from a treebank's tokens, spacing and paragraphs."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash

from leyden.datamodules.cache import cached
from leyden.tasks.parser import context, running_text
from leyden.tasks.parser.conllu import FORM, UPOS, XPOS, Sentence, Token
from leyden.tasks.parser.logistic import Logistic
from leyden.tasks.parser.segmenter import Segmenter
from leyden.tasks.parser.tokeniser import Tokeniser
from leyden.tasks.parser.transitions import Array
from leyden.tasks.parser.typography import has_letters, plain

_VERSION = 1  # of the cache's entries: raise it with any change to what is learnt
_MOST_WORDS, _RUN = 400_000, 100  # a larger treebank gives evenly spread runs of sentences
_FOLDS = 8
_RARE = 0.05  # a reading of a token that has a smaller share is never chosen
_OPENING, _CLOSING = ("Ps", "Pi"), ("Pe", "Pf", "Po")
Tokens = Sequence[Sequence[Token]]


def stored_segmenter(sentences: Sequence[Sentence]) -> dict[str, Any]:
    """Return a checkpoint's entries for one. It is learnt once, so all ranks get the same."""
    digest = xxhash.xxh3_128()
    for sentence in sentences:
        digest.update("\n".join([*sentence.lines, "", ""]).encode("utf-8", "replace"))

    def write(folder: Path) -> None:
        torch.save(learn(sentences).stored(), folder / "segmenter.pt")

    folder = cached(f"segmenters/{_VERSION}-{digest.hexdigest()}", write)
    return dict(torch.load(folder / "segmenter.pt", weights_only=True))


def learn(sentences: Sequence[Sentence]) -> Segmenter:
    every = -(-sum(map(len, sentences)) // _MOST_WORDS)
    sentences = [x for number, x in enumerate(sentences) if number // _RUN % every == 0]
    tokens = [sentence.tokens() for sentence in sentences]
    spellings = tokens
    if np.mean([not token[2] for own in tokens for token in own]) < 0.005:
        # The text was tokenised before it was annotated. Input may be so too, or as people type.
        closed = [_closed_up(own) for own in tokens]
        spellings = tokens + closed
        tokens = [
            pair[number // 2 % 2] for number, pair in enumerate(zip(tokens, closed, strict=True))
        ]
    tokeniser = Tokeniser.learn([_pieces(own)[0] for own in spellings])

    classes, folds = _classes(sentences)
    paragraphs = running_text.paragraphs(sentences)
    if 2 * len(paragraphs) > len(sentences):  # too few sentences would end inside one
        paragraphs = [range(len(sentences))]
    ends = _ends([tokens[part.start : part.stop] for part in paragraphs], folds)
    line_ends = _ends([[_unmarked(x) if n % 4 else x for n, x in enumerate(tokens)]], folds)
    contractions, ambiguous = _contractions(tokens)
    return Segmenter(
        tokeniser,
        classes,
        contractions,
        ambiguous,
        end_rate=len(tokens) / sum(map(len, tokens)),
        ends=ends,
        line_ends=line_ends,
        joins=_joins(running_text.joined(tokens), folds),
        expands=_expands(running_text.joined(tokens), folds, set(ambiguous)),
    )


def _ends(paragraphs: Sequence[Tokens], folds: Sequence[context.Classes]) -> Logistic:
    passages = [running_text.joined(sentences) for sentences in paragraphs]
    features = context.features(passages, folds)
    answers, asked = np.zeros(len(features), dtype=bool), np.ones(len(features), dtype=bool)
    answers[np.cumsum([len(x) for sentences in paragraphs for x in sentences]) - 1] = True
    asked[np.cumsum([len(tokens) for tokens in passages]) - 1] = False
    return Logistic.learn(features[asked], answers[asked])


def _joins(tokens: Sequence[Token], folds: Sequence[context.Classes]) -> Logistic | None:
    pieces, answers = _pieces(tokens)
    if not answers.any():
        return None
    asked = np.array([bool(after) for _, _, after in pieces])
    features = context.features([pieces], folds, spaced_words=True)
    return Logistic.learn(features[asked], answers[asked])


def _expands(
    tokens: Sequence[Token], folds: Sequence[context.Classes], ambiguous: set[str]
) -> Logistic | None:
    if not ambiguous:
        return None
    asked = [n for n, token in enumerate(tokens) if plain(token[0]).lower() in ambiguous]
    answers = np.array([bool(_respelt(tokens[number])) for number in asked])
    return Logistic.learn(context.features([tokens], folds)[asked], answers)


def _classes(sentences: Sequence[Sentence]) -> tuple[dict[str, int], list[dict[str, int]]]:
    """Return the words' classes, and for each fold of the words those that the others give."""
    words = [(x[FORM], x[UPOS], x[XPOS]) for sentence in sentences for x in sentence.rows()]
    tags = {tag: n for n, tag in enumerate(dict.fromkeys(word[1:] for word in words), 1)}
    keyed = {word: (context.key(word[0]), tags[word[1:]]) for word in set(words)}
    bounds = np.linspace(0, len(words), _FOLDS + 1).astype(int).tolist()
    folds = [Counter(map(keyed.__getitem__, words[a:b])) for a, b in pairwise(bounds)]
    total = sum(folds, Counter())
    return context.classes_of(total), [context.classes_of(total - fold) for fold in folds]


def _pieces(tokens: Sequence[Token]) -> tuple[list[Token], Array]:
    """Return tokens cut at their spaces, and whether each piece has more of its token after it."""
    pieces: list[Token] = []
    inside: list[bool] = []
    for token in tokens:
        if len(parts := token[0].split()) > 1:
            pieces += [(part, [part], " ") for part in parts[:-1]]
            inside += [True] * (len(parts) - 1)
            token = (parts[-1], parts[-1:], token[2])
        pieces.append(token)
        inside.append(False)
    return pieces, np.array(inside)


def _unmarked(tokens: Sequence[Token]) -> Sequence[Token]:
    """Return a sentence as a list or a heading would have it, without its final mark."""
    if len(tokens) > 1 and not has_letters(tokens[-1][0]):
        return [*tokens[:-2], (*tokens[-2][:2], tokens[-1][2])]
    return tokens


def _closed_up(tokens: Sequence[Token]) -> list[Token]:
    """Guess at the spacing of a treebank that records none, as CoNLL-X does not."""
    closed, quoting = [], False
    for (surface, words, _), (following, _, _) in pairwise([*tokens, ("", [], " ")]):
        quoting ^= surface == '"'
        clings = any(unicodedata.category(x) in _CLOSING for x in following[:1])
        clings = quoting if following == '"' else clings
        clings |= following[1:2] == "'" and 2 < len(following) <= 3
        opens = quoting if surface == '"' else unicodedata.category(surface[-1]) in _OPENING
        closed.append((surface, words, "" if following and (clings or opens) else " "))
    return closed


def _contractions(sentences: Iterable[Sequence[Token]]) -> tuple[dict[str, list[str]], list[str]]:
    """Return the commonest words of each respelt token, and those that often are not respelt."""
    readings: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for tokens in sentences:
        for token in tokens:
            readings[plain(token[0]).lower()][_respelt(token)] += 1
    contractions, ambiguous = {}, []
    for surface, counts in readings.items():
        as_spelt = counts.pop((), 0)
        if (share := counts.total() / (counts.total() + as_spelt)) >= _RARE:
            contractions[surface] = list(counts.most_common(1)[0][0])
            ambiguous += [surface] * (share <= 1 - _RARE)
    return contractions, ambiguous


def _respelt(token: Token) -> tuple[str, ...]:
    """Return a multiword token's words, unless they are simply its parts."""
    surface, words, _ = token
    if len(words) == 1 or "".join(words) == surface:
        return ()
    return tuple(word.lower() for word in words)
