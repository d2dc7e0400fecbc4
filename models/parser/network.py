"""A tagger and a parser: one BiLSTM under both, or SyntaxNet's two feed-forward networks."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from torch import Tensor, nn

from leyden.models.parser import search
from leyden.models.parser.bilstm import BiLSTM
from leyden.models.parser.embedding import Noise
from leyden.models.parser.heads import HeadScorer
from leyden.models.parser.scorer import Prepared, Scorer
from leyden.models.parser.shape import Initialisation, Shape
from leyden.models.parser.words import Words
from leyden.tasks.parser.batches import starts_of

Result = TypeVar("Result")


class Network(nn.Module):
    """Has an `encoder` or a `tagger`, and a `parser`."""

    def __init__(self, shape: Shape, noise: Noise, initialisation: Initialisation) -> None:
        super().__init__()
        self.shape, tags = shape, len(shape.tagset)
        self.encoder = BiLSTM(shape, noise) if shape.bilstm else None
        self.heads: HeadScorer | None = None
        if shape.bilstm and shape.bilstm.head_dim:
            self.heads = HeadScorer(
                2 * shape.bilstm.hidden_dim, shape.bilstm.head_dim, noise.vector
            )
        self.tagger: Scorer | None = None
        if shape.tagger_features is not None:
            sizes = [*shape.tagger_hidden_dims, tags]
            self.tagger = Scorer(shape.tagger_features, shape.lexicons, tags, sizes, noise)
            self.tagger.initialise(initialisation)
        sizes = [*shape.hidden_dims, shape.system.actions]
        self.parser = Scorer(shape.features, shape.lexicons, len(shape.labels), sizes, noise)
        self.parser.initialise(initialisation)

    def forward(self, use: Callable[["Network"], Result]) -> Result:
        """Run a function of the network. Sharded weights are whole only within this call."""
        return use(self)

    def trained_in(self, phase: str) -> list[nn.Parameter]:
        """Return the weights of the `tagger` phase, or those of the `parser` phase: all others."""
        named = self.named_parameters()
        return [x for name, x in named if name.startswith("tagger.") == (phase == "tagger")]

    def encoded(self, words: Words) -> tuple[Words, Tensor]:
        """Return words with their contexts and predicted tags, and the scores of all tags."""
        assert self.encoder is not None
        scores, context = self.encoder(words)
        return replace(words.tagged(scores.argmax(1)), context=context), scores

    def window_tags(self, words: Words, beam_size: int = 1) -> Tensor:
        """Return the window tagger's tag for each word."""
        assert self.tagger is not None
        features, lengths = self.tagger.features, words.lengths
        if any(template.of_state for template in features.templates):
            found = search.decode(Prepared(self.tagger, words), self.shape.tagging, beam_size)
            best = [paths[0].labels for paths in found]
            return words.tensor(np.concatenate(best).astype(np.int64))
        # No tag depends on another, so all are chosen at once.
        rows = features.rows(self.shape.tagging.every_state(lengths))
        rows = features.among(rows, np.repeat(starts_of(lengths), lengths))
        return self.tagger(words, words.tensor(rows)).argmax(1)

    def read(self, words: Words, beam_size: int) -> Words:
        """Return words with all that the parser needs, from their forms alone."""
        if self.encoder is not None:
            return self.encoded(words)[0]
        return words.tagged(self.window_tags(words, beam_size))
