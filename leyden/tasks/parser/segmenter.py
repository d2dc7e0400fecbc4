"""Splitting plain text into sentences, tokens and words, the way that a treebank does."""

import json
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np
import torch

from leyden.tasks.parser import context
from leyden.tasks.parser.boundaries import BoundaryClassifier
from leyden.tasks.parser.conllu import Token
from leyden.tasks.parser.end_marks import EndMarkSegmenter
from leyden.tasks.parser.logistic import Logistic
from leyden.tasks.parser.passages import unwrapped
from leyden.tasks.parser.tokeniser import Tokeniser, expanded
from leyden.tasks.parser.transitions import Array
from leyden.tasks.parser.typography import plain

_QUESTIONS = ("ends", "line_ends", "joins", "expands")
_WRAPPED_ODDS = 4  # against a list, for lines whose layout suits both
_LEAST_EVIDENCE = -4.0  # of one line end, which may be a slip


@dataclass(frozen=True)
class Segmenter:
    """A classifier over characters finds tokens, and others judge the gaps between those.

    Attributes:
        classes: What `context` looks words up in.
        contractions: Tokens whose words are spelt otherwise, such as French `du`.
        ambiguous: Those of them that are often one word instead, such as `des`.
        ends: Whether a sentence ends at a gap.
        line_ends: The same, in text whose sentences may lack their final marks.
        end_rate: The share of the gaps in such text at which one does.
        joins: Whether a space lies inside a word; None if the treebank has no such word.
        expands: Whether an ambiguous token is a contraction; None if there is none.
    """

    tokeniser: Tokeniser
    classes: dict[str, int]
    contractions: dict[str, list[str]]
    ambiguous: list[str]
    end_rate: float
    ends: Logistic
    line_ends: Logistic
    joins: Logistic | None = None
    expands: Logistic | None = None

    @classmethod
    def of(cls, vocabs: Mapping[str, Any]) -> "Segmenter | EndMarkSegmenter":
        if "segmenter" not in vocabs:
            return EndMarkSegmenter(vocabs)
        tokeniser = Tokeniser(BoundaryClassifier(vocabs["segmenter/gaps"].numpy()))
        stored = (name for name in _QUESTIONS if f"segmenter/{name}" in vocabs)
        classifiers = {name: Logistic(vocabs[f"segmenter/{name}"].numpy()) for name in stored}
        return cls(tokeniser, **json.loads(vocabs["segmenter"]) | classifiers)

    def stored(self) -> dict[str, Any]:
        tables = {x: getattr(self, x) for x in ("classes", "contractions", "ambiguous", "end_rate")}
        parts = {"gaps": self.tokeniser.gaps} | {name: getattr(self, name) for name in _QUESTIONS}
        weights = {
            f"segmenter/{name}": torch.from_numpy(x.weights) for name, x in parts.items() if x
        }
        return {"segmenter": json.dumps(tables), **weights}

    def tokens(self, lines: Sequence[str]) -> list[list[Token]]:
        """Return each line's tokens. A blank line has none."""
        found = self.tokeniser.tokens(lines)
        if self.joins is not None:
            found = list(map(_joined, found, self._log_odds(self.joins, found)))
        if not self.contractions:
            return found
        odds = self._log_odds(self.expands, found) if self.expands else [np.zeros(0)] * len(found)
        ambiguous = set(self.ambiguous)
        for tokens, own in zip(found, odds, strict=True):
            for place, token in enumerate(tokens):
                if (key := plain(token[0]).lower()) not in ambiguous or own[place] > 0:
                    tokens[place] = expanded(token, self.contractions, key)
        return found

    def sentences(self, passages: Sequence[Sequence[str]]) -> list[list[list[Token]]]:
        """Return each passage's sentences, given its lines, none of which is blank."""
        whole = self.tokens([unwrapped(lines) for lines in passages])
        several = [number for number, lines in enumerate(passages) if len(lines) > 1]
        odds = zip(
            several, self._log_odds(self.line_ends, [whole[x] for x in several]), strict=True
        )
        lists = [x for x, own in odds if self._is_list(passages[x], whole[x], own)]
        of_lines = iter(self.tokens([line for x in lists for line in passages[x]]))
        runs = [[tokens] for tokens in whole]
        for number in lists:
            runs[number] = list(islice(of_lines, len(passages[number])))
        ends = iter(self._log_odds(self.ends, [tokens for own in runs for tokens in own]))
        return [[x for tokens in own for x in _split(tokens, next(ends))] for own in runs]

    def _is_list(self, lines: Sequence[str], tokens: Sequence[Token], log_odds: Array) -> bool:
        """In a list every line end closes a sentence. In wrapped prose they fall anywhere."""
        token_ends = accumulate(_size(surface) for surface, _, _ in tokens)
        at = dict(zip(token_ends, log_odds.tolist(), strict=True))
        odds = np.array([at.get(end, -np.inf) for end in accumulate(map(_size, lines[:-1]))])
        evidence = -np.logaddexp(0, -odds) - math.log(self.end_rate)
        return bool(np.maximum(evidence, _LEAST_EVIDENCE).sum() > math.log(_WRAPPED_ODDS))

    def _log_odds(self, classifier: Logistic, passages: Sequence[Sequence[Token]]) -> list[Array]:
        """Return the classifier's answer for each token of each passage."""
        if not any(passages):
            return [np.zeros(0) for _ in passages]
        found = context.features(passages, [self.classes], spaced_words=classifier is self.joins)
        return np.split(classifier.log_odds(found), np.cumsum([len(x) for x in passages])[:-1])


def _size(text: str) -> int:
    return len("".join(text.split()))


def _split(tokens: list[Token], log_odds: Array) -> list[list[Token]]:
    ends = (np.flatnonzero(log_odds[:-1] > 0) + 1).tolist()
    return [tokens[start:end] for start, end in pairwise([0, *ends, len(tokens)]) if tokens]


def _joined(pieces: list[Token], log_odds: Array) -> list[Token]:
    """A word may hold single spaces, but no tab, and a multiword token none."""
    tokens = pieces[:1]
    for (surface, words, after), odds in zip(pieces[1:], log_odds.tolist(), strict=False):
        before, own, space = tokens[-1]
        is_space = len(space) == 1 and unicodedata.category(space) == "Zs"
        if odds > 0 and is_space and len(own) == len(words) == 1:
            tokens[-1] = (before + space + surface, [before + space + surface], after)
        else:
            tokens.append((surface, words, after))
    return tokens
