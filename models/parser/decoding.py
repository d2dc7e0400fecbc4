"""From sentences' forms to their tags, lemmas and trees. No other column is ever read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch

from leyden.models.parser import search
from leyden.models.parser.network import Network
from leyden.models.parser.scorer import PrecomputedScorer
from leyden.models.parser.words import NOT_WORDS, Words
from leyden.nn.devices import runs_ahead
from leyden.nn.threads import each_alone
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.parser.conllu import DEPREL, HEAD, LEMMA
from leyden.tasks.parser.transitions import Array

Forms = Sequence[str]
_WORDS_TAGGED = 2000


class Parse(NamedTuple):
    """A value for each word in each predicted column, and after a beam its best path's score."""

    columns: dict[int, list[str]]
    score: float | None = None


@dataclass(frozen=True)
class Decoder:
    """A network in evaluation mode, and how to search. `DependencyParser` describes the fields.

    Attributes:
        encoded: Where to keep a frozen text encoder's vectors, for sentences that will come again.
    """

    network: Network
    beam_size: int
    normalise: bool
    head_weight: float
    decode_words: int
    encoded: dict[tuple[tuple[str, ...], ...], Array] | None = None

    def __str__(self) -> str:
        scores = "log-probabilities" if self.normalise else "raw scores"
        return "greedy" if self.beam_size == 1 else f"beam {self.beam_size}, over {scores}"

    @torch.no_grad()
    def parses(self, sentences: Sequence[Forms], most: int = 1) -> list[list[Parse]]:
        """Return each sentence's best distinct trees. Every sentence must have a word."""
        if not sentences:
            return []
        config, device = self.network.config, self.network.parser.output.bias.device
        lengths = [len(forms) for forms in sentences]
        every = Words.of(list(chain(*sentences)), np.array(lengths), config, device)
        if config.text_encoder is not None:
            every = replace(every, pretrained=self._pretrained(sentences))

        def parse(batch: list[int]) -> list[list[Parse]]:
            return self._batch(every.only(np.array(batch)), [sentences[x] for x in batch], most)

        batches = batches_by_length(lengths, self.decode_words)
        found = dict(zip(chain(*batches), chain(*each_alone(parse, batches, device)), strict=True))
        return [found[number] for number in range(len(sentences))]

    def _pretrained(self, sentences: Sequence[Forms]) -> Array:
        kept, key = {} if self.encoded is None else self.encoded, tuple(map(tuple, sentences))
        if key not in kept:
            kept[key] = self.network.pretrained_vectors(sentences).cpu().numpy()
        return kept[key]

    def _batch(self, words: Words, sentences: Sequence[Forms], most: int) -> list[list[Parse]]:
        config, words = self.network.config, self._tagged(words)
        assert words.tags is not None
        tags = (words.tags[NOT_WORDS:] - NOT_WORDS).cpu().numpy()
        columns = config.tagset.values(tags)
        if config.lemmatiser is not None:
            columns[LEMMA] = config.lemmatiser.lemmas(list(chain(*sentences)), tags.tolist())
        scorer, arcs = PrecomputedScorer(self.network.parser, words), self._arc_scores(words)
        if self.beam_size == 1:
            columns |= self._arcs(*search.greedy(scorer, config.system, arcs))
        own = [
            {column: values[start:end] for column, values in columns.items()}
            for start, end in pairwise([0, *np.cumsum(words.lengths).tolist()])
        ]
        if self.beam_size == 1:
            return [[Parse(each)] for each in own]
        paths = search.decode(scorer, config.system, self.beam_size, self.normalise, arcs)
        return [self._distinct(*pair, most) for pair in zip(own, paths, strict=True)]

    def _tagged(self, words: Words) -> Words:
        """A search is quickest on many sentences at once, and a CPU's LSTM with little padding."""
        parts = batches_by_length(words.lengths.tolist(), _WORDS_TAGGED)
        if self.network.encoder is None or len(parts) == 1 or runs_ahead(words.forms.device):
            return self.network.tag(words, self.beam_size)
        # The sentences are in order of length already, so the parts are too.
        done = [self.network.tag(words.only(np.array(part)), self.beam_size) for part in parts]
        tags = torch.cat([x.tags[NOT_WORDS:] for x in done if x.tags is not None]) - NOT_WORDS
        context = torch.cat([x.context for x in done if x.context is not None])
        return replace(words.tagged(tags), context=context)

    def _arc_scores(self, words: Words) -> Array | None:
        """A word's likeliest head costs nothing, or a beam would favour paths with fewer arcs."""
        if self.network.heads is None or not self.head_weight:
            return None
        scores = self.network.heads(words)
        return self.head_weight * (scores - scores.amax(1, keepdim=True)).cpu().numpy()

    def _arcs(self, labels: Array, heads: Array) -> dict[int, list[str]]:
        names, numbers = self.network.config.labels, list(map(str, range(heads.max() + 1)))
        return {
            HEAD: [numbers[x] for x in heads.tolist()],
            DEPREL: [names[x] for x in labels.tolist()],
        }

    def _distinct(
        self, tags: dict[int, list[str]], paths: list[search.Path], most: int
    ) -> list[Parse]:
        """Several orders of the same arcs build one tree."""
        parses = dict[bytes, Parse]()
        for labels, heads, score in paths:
            if len(parses) < most and (key := heads.tobytes() + labels.tobytes()) not in parses:
                parses[key] = Parse(tags | self._arcs(labels, heads), score)
        return list(parses.values())
