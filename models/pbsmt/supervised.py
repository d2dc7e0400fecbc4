"""The phrase-based translator that learns from sentence pairs (Koehn, Och and Marcu 2003)."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from leyden.errors import require
from leyden.models.pbsmt import tuning
from leyden.models.pbsmt.alignment import align
from leyden.models.pbsmt.decoder import Decoded, Search, Table, decode, in_pieces
from leyden.models.pbsmt.ngrams import NgramModel
from leyden.models.pbsmt.scoring import Features, Weights
from leyden.models.pbsmt.sentences import FIRST_WORD, UNKNOWN, Sentences
from leyden.models.pbsmt.words import Vocabulary, tokenise
from leyden.models.pbsmt.writing import SPAN, Source, adds_capitals, written
from leyden.tasks.nmt import spans
from leyden.tasks.nmt.spans import CopyRules
from leyden.tasks.nmt.subwords import normalise

log = logging.getLogger(__name__)
_SEARCH, _TUNING_SEARCH = Search(beam=10, margin=7.0), Search(beam=4, margin=4.0)
# These bound the memory: the source words that are learnt from, and the products of two sides'
# lengths that are aligned together.
_MOST_WORDS, _MOST_CELLS = 1_500_000, 8_000_000
_TUNING_WORDS, _FEWEST_TUNING_PAIRS = 8000, 30
# Neighbouring pairs share their names and subjects, so tuning holds out a few long runs of them.
_TUNING_RUNS = 10
_PAIRS_FOR_CASE = 5000
Pair = tuple[str, str]


@dataclass(frozen=True)
class SupervisedTranslator:
    """Translates in one direction."""

    source: Vocabulary
    target: Vocabulary
    model: NgramModel
    table: Table
    rules: CopyRules | None
    adds_capitals: bool

    @classmethod
    def learn(
        cls,
        sources: Sequence[str],
        targets: Sequence[str],
        monolingual: Sequence[str] = (),
        rules: CopyRules | None = None,
    ) -> "SupervisedTranslator":
        """Tune the weights on pairs that are held out for it, and then count all the pairs."""
        pairs = [_hidden(x, y, rules) for x, y in zip(sources, targets, strict=True)]
        pairs = [pair for pair in pairs if all(pair)]
        require(pairs, "No training pair has text on both sides, so no phrase can be learnt.")
        words = sum(len(source.split()) for source, _ in pairs)
        if (stride := words // _MOST_WORDS + 1) > 1:
            log.info("To bound the memory, phrases are counted in one pair in %d.", stride)
        count = min(len(pairs) // stride // 10, len(pairs) * _TUNING_WORDS // words)
        pairs, more = pairs[::stride], [Source.of(line, rules).hidden for line in monolingual]
        weights = _tuned(pairs, more, count) if count >= _FEWEST_TUNING_PAIRS else Weights()
        counted = _Counted.of(pairs, more)
        capitals = adds_capitals(pairs[:: len(pairs) // _PAIRS_FOR_CASE + 1], counted.target)
        return cls(*counted[:3], counted.features.table(weights), rules, capitals)

    def translate(self, lines: Sequence[str]) -> list[tuple[str, float]]:
        """Return each raw line's translation, and its score for each source word."""
        sources = [Source.of(line, self.rules) for line in lines]
        tokens = [source.tokens for source in sources]
        text, copies = self.source.encode(tokens), self.target.encode(tokens).words
        found = _decoded(text, copies, self.table, self.model, _SEARCH)
        is_copy = _is_copy(found, text)
        translations = []
        for number, source in enumerate(sources):
            start = found.sentences.starts[number]
            own = slice(start, start + found.sentences.lengths[number])
            words = np.where(is_copy[own], UNKNOWN, found.sentences.words[own]).tolist()
            origins = (found.origins[own] - text.starts[number]).tolist()
            score = float(found.scores[number]) / max(1, len(source.tokens))
            line = written(source, words, origins, self.target, self.adds_capitals)
            translations.append((line, score))
        return translations

    def state(self) -> dict[str, Any]:
        """Return it as tensors and strings, which a checkpoint can hold."""
        return {
            "words": [
                json.dumps(x.state(), ensure_ascii=False) for x in (self.source, self.target)
            ],
            "model": [torch.from_numpy(x) for x in self.model.arrays()],
            "table": [torch.from_numpy(x) for x in astuple(self.table)],
            "rules": self.rules and self.rules.stored(),
            "adds_capitals": self.adds_capitals,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SupervisedTranslator":
        source, target = (Vocabulary.from_state(json.loads(x)) for x in state["words"])
        model, table = ([x.cpu().numpy() for x in state[name]] for name in ("model", "table"))
        rules = state["rules"] and CopyRules.parse(state["rules"])
        ngrams = NgramModel.from_arrays(model, len(target))
        return cls(source, target, ngrams, Table(*table), rules, state["adds_capitals"])


class _Counted(NamedTuple):
    source: Vocabulary
    target: Vocabulary
    model: NgramModel
    features: Features

    @classmethod
    def of(cls, pairs: Sequence[Pair], monolingual: Sequence[str]) -> "_Counted":
        sources, targets = zip(*pairs, strict=True)
        source, target = Vocabulary(sources), Vocabulary([*targets, *monolingual])
        ours = source.encode(map(tokenise, sources))
        theirs = target.encode(map(tokenise, [*targets, *monolingual]))
        twins = np.array([target.ids.get(word, -1) for word in source.words])
        count = int((ours.lengths * theirs.lengths[: len(pairs)]).sum()) // _MOST_CELLS + 1
        shards = (np.arange(first, len(pairs), count) for first in range(count))
        parts = [align(ours.take(x), theirs.take(x), twins, iterations=6) for x in shards]
        features = Features(parts, twins, len(target), source.ids.get(SPAN, -1))
        return cls(source, target, NgramModel(theirs, len(target)), features)


def _hidden(source: str, target: str, rules: CopyRules | None) -> Pair:
    """Write one word for all the protected spans that both sides have."""
    source, target = (normalise(line.replace(SPAN, "")) for line in (source, target))
    found = spans.shared(rules.protected(source), target) if rules else []
    ours, theirs = [x for x, _ in found], sorted((x for _, x in found), key=lambda x: x.start)
    return SPAN.join(spans.around(source, ours)), SPAN.join(spans.around(target, theirs))


def _tuned(pairs: Sequence[Pair], monolingual: Sequence[str], count: int) -> Weights:
    runs = np.array_split(np.arange(len(pairs)), _TUNING_RUNS)
    held_out = dict.fromkeys(pairs[at] for run in runs for at in run[: count // _TUNING_RUNS])
    sources, targets = zip(*held_out, strict=True)
    seen = {*sources, *targets}
    if not (rest := [pair for pair in pairs if seen.isdisjoint(pair)]):
        return Weights()
    source, target, model, features = _Counted.of(rest, [x for x in monolingual if x not in seen])
    tokens = list(map(tokenise, sources))
    text, copies = source.encode(tokens), target.encode(tokens).words
    # Words that the model lacks must differ from one another too.
    ids: dict[str, int] = defaultdict(lambda: len(ids) + FIRST_WORD, target.ids)
    spelt = np.array([ids[token.lower()] for line in tokens for token in line])
    wanted = [[ids[token.lower()] for token in tokenise(line)] for line in targets]
    references = Sentences(np.concatenate(wanted), np.array(list(map(len, wanted))))

    def score(weights: Weights) -> float:
        found = _decoded(text, copies, features.table(weights), model, _TUNING_SEARCH)
        words = np.where(_is_copy(found, text), spelt[found.origins], found.sentences.words)
        return tuning.bleu(Sentences(words, found.sentences.lengths), references)

    return tuning.tuned(score)


def _is_copy(found: Decoded, text: Sentences) -> np.ndarray:
    """Say of each output word whether it stands for the source word at its origin."""
    is_unknown = (text.words[found.origins] == UNKNOWN) | (found.sentences.words == UNKNOWN)
    return np.asarray(is_unknown & (found.origins >= 0))


def _decoded(
    text: Sentences, copies: np.ndarray, table: Table, model: NgramModel, search: Search
) -> Decoded:
    """Decode long lines in pieces, and join those again."""
    pieces, owners = in_pieces(text)
    output, origins, scores = decode(pieces, copies, table, model, search)
    lengths = np.bincount(owners, output.lengths, len(text)).astype(np.int64)
    return Decoded(Sentences(output.words, lengths), origins, np.bincount(owners, scores))
