"""From sentences' forms to their tags and trees. No other column is ever read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch

from leyden.models.parser import search
from leyden.models.parser.network import Network
from leyden.models.parser.scorer import PrecomputedScorer
from leyden.models.parser.words import NOT_WORDS, Words
from leyden.nn.threads import each_alone
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.parser.conllu import DEPREL, FORM, HEAD, Sentence
from leyden.tasks.parser.transitions import Array


class Parse(NamedTuple):
    """A value for each word in each predicted column, and the score of the tree's best path."""

    columns: dict[int, list[str]]
    score: float


@dataclass(frozen=True)
class Decoder:
    """A network in evaluation mode, and how to search. `DependencyParser` describes the fields."""

    network: Network
    beam_size: int
    normalise: bool
    head_weight: float
    decode_words: int

    def __str__(self) -> str:
        scores = "log-probabilities" if self.normalise else "raw scores"
        return "greedy" if self.beam_size == 1 else f"beam {self.beam_size}, over {scores}"

    @torch.no_grad()
    def parses(self, sentences: Sequence[Sentence], most: int = 1) -> list[list[Parse]]:
        """Return each sentence's best distinct trees. Every sentence must have a word."""
        if not sentences:
            return []
        config, device = self.network.config, self.network.parser.output.bias.device
        forms = [form for sentence in sentences for form in sentence.column(FORM)]
        every = Words.of(forms, np.array([len(each) for each in sentences]), config, device)
        batches = batches_by_length(every.lengths.tolist(), self.decode_words)
        parsed = each_alone(lambda x: self._batch(every.only(np.array(x)), most), batches, device)
        found = dict(zip(chain(*batches), chain(*parsed), strict=True))
        return [found[number] for number in range(len(sentences))]

    def _batch(self, words: Words, most: int) -> list[list[Parse]]:
        config, words = self.network.config, self.network.tag(words, self.beam_size)
        assert words.tags is not None
        tags = iter((words.tags[NOT_WORDS:] - NOT_WORDS).tolist())
        scorer, arcs = PrecomputedScorer(self.network.parser, words), self._arc_scores(words)
        paths = search.decode(scorer, config.system, self.beam_size, self.normalise, arcs)
        return [
            self._distinct(config.tagset.values(list(islice(tags, length))), own, most)
            for length, own in zip(words.lengths.tolist(), paths, strict=True)
        ]

    def _arc_scores(self, words: Words) -> Array | None:
        """A word's likeliest head costs nothing, or a beam would favour paths with fewer arcs."""
        if self.network.heads is None or not self.head_weight:
            return None
        scores = self.network.heads(words)
        return self.head_weight * (scores - scores.amax(1, keepdim=True)).cpu().numpy()

    def _distinct(
        self, tags: dict[int, list[str]], paths: list[search.Path], most: int
    ) -> list[Parse]:
        """Several orders of the same arcs build one tree."""
        names, parses = self.network.config.labels, dict[bytes, Parse]()
        for labels, heads, score in paths:
            if len(parses) < most and (key := heads.tobytes() + labels.tobytes()) not in parses:
                arcs = {
                    HEAD: list(map(str, heads.tolist())),
                    DEPREL: [names[x] for x in labels.tolist()],
                }
                parses[key] = Parse(tags | arcs, score)
        return list(parses.values())
