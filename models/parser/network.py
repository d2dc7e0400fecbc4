"""A tagger and a parser: one BiLSTM under both, or SyntaxNet's two feed-forward networks."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.parser import search
from leyden.models.parser.biaffine import BiaffineScorer
from leyden.models.parser.bilstm import BiLSTM
from leyden.models.parser.config import Initialisation, NetworkConfig
from leyden.models.parser.early_updates import BeamPaths
from leyden.models.parser.embedding import DropoutRates
from leyden.models.parser.scorer import PrecomputedScorer, Scorer
from leyden.models.parser.text_encoder import TextEncoder
from leyden.models.parser.words import Words
from leyden.tasks.parser.batches import starts_of


class Outputs(NamedTuple):
    """What the loss terms share. A score that the pass did not compute is None.

    Attributes:
        words: What the network read. After a BiLSTM, `words.context` is `[words, width]`.
        tag_scores: `[words, tags]` logits, from a BiLSTM or in the window tagger's phase.
        head_scores: `[words, longest + 1]` log-probabilities of the root and of each word as the
            head, if `bilstm.head_dim` is set.
        action_scores: `[states, actions]` logits of the gold states, in local training.
    """

    words: Words
    tag_scores: Tensor | None = None
    head_scores: Tensor | None = None
    action_scores: Tensor | None = None


class Network(nn.Module):
    """Has an `encoder` or a `tagger`, and a `parser`. A `rows` holds states' features.

    It has a `text_encoder` of its own only if that is fine-tuned.
    """

    # Besides `forward`, training calls these, so FSDP must gather the weights for them too.
    ENTRIES = ("score_tags", "score_actions", "score_paths", "window_tags")

    def __init__(
        self, config: NetworkConfig, dropout: DropoutRates, initialisation: Initialisation
    ) -> None:
        super().__init__()
        self.config, tags = config, len(config.tagset)
        self.encoder = BiLSTM(config, dropout) if config.bilstm else None
        self.heads: BiaffineScorer | None = None
        if config.bilstm and config.bilstm.head_dim:
            width = 2 * config.bilstm.hidden_dim
            self.heads = BiaffineScorer(width, config.bilstm.head_dim, dropout.vector)
        self.tagger: Scorer | None = None
        if config.tagger_features is not None:
            sizes = [*config.tagger_hidden_dims, tags]
            self.tagger = Scorer(config.tagger_features, config.lexicons, tags, sizes, dropout)
            self.tagger.initialise(initialisation)
        sizes = [*config.hidden_dims, config.system.actions]
        self.parser = Scorer(config.features, config.lexicons, len(config.labels), sizes, dropout)
        self.parser.initialise(initialisation)
        self.text_encoder: TextEncoder | None = None
        if config.text_encoder is not None and config.pretrained.fine_tune:
            self.text_encoder = copy.deepcopy(config.text_encoder).train().requires_grad_(True)

    def forward(self, words: Words, rows: Tensor | None = None) -> Outputs:
        """Read whole sentences, and score the actions of any states of theirs that are given.

        With no encoder, the words must already have the window tagger's tags.
        """
        tags = heads = actions = None
        if self.encoder is not None:
            words, tags = self.encode(words)
        if self.heads is not None:
            heads = self.heads(words)
        if rows is not None:
            actions = PrecomputedScorer(self.parser, words)(rows, hidden_dropout=True).float()
        return Outputs(words, tags, heads, actions)

    def score_tags(self, words: Words, rows: Tensor) -> Tensor:
        """Return the window tagger's `[states, tags]` scores."""
        assert self.tagger is not None
        return self.tagger(words, rows)

    def score_actions(self, words: Words, rows: Tensor) -> Tensor:
        """Return `[states, actions]` scores, for single states from anywhere in a treebank."""
        return self.parser(words, rows).float()

    def score_paths(self, scorer: PrecomputedScorer, paths: BeamPaths) -> Tensor:
        """Return `[updates, beam_size + 1]`: the sum of the raw action scores along each path."""
        tensor = scorer.words.tensor
        scores = scorer(tensor(paths.rows)).float()  # [states, actions]
        taken = tensor(paths.states * scores.size(1) + paths.actions)
        of_nodes = F.embedding(taken, scores.view(-1, 1))
        of_nodes = torch.cat([torch.zeros_like(of_nodes[:1]), of_nodes[1:]])  # node 0 is padding
        totals = F.embedding(tensor(paths.nodes), of_nodes).sum((2, 3))
        return totals.masked_fill(tensor(~paths.present), -torch.inf)

    def encode(self, words: Words) -> tuple[Words, Tensor]:
        """Return words with their contexts and predicted tags, and the scores of all tags."""
        assert self.encoder is not None
        vectors = None
        if words.pretrained is not None:
            vectors = words.tensor(words.pretrained)
        elif self.config.text_encoder is not None:
            vectors = self.pretrained_vectors(words.sentences())
        scores, context = self.encoder(words, vectors)
        return replace(words.tagged(scores.argmax(1)), context=context), scores

    def pretrained_vectors(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """Return the text encoder's `[words, width]`."""
        if self.text_encoder is not None:
            return self.text_encoder(sentences)
        assert self.config.text_encoder is not None
        return self.config.text_encoder.to(self.parser.columns.device)(sentences)

    def window_tags(self, words: Words, beam_size: int = 1) -> Tensor:
        """Return the window tagger's tag for each word."""
        assert self.tagger is not None
        features, lengths, system = self.tagger.features, words.lengths, self.config.tagger_system
        if any(template.of_state for template in features.templates):
            found = search.decode(PrecomputedScorer(self.tagger, words), system, beam_size)
            best = [paths[0].labels for paths in found]
            return words.tensor(np.concatenate(best).astype(np.int64))
        # No tag depends on another, so all are chosen at once.
        rows = features.rows(system.every_state(lengths))
        rows = features.renumbered(rows, np.repeat(starts_of(lengths), lengths))
        return self.tagger(words, words.tensor(rows)).argmax(1)

    def tag(self, words: Words, beam_size: int) -> Words:
        """Return words with all that the parser needs, from their forms alone."""
        if self.encoder is not None:
            return self.encode(words)[0]
        return words.tagged(self.window_tags(words, beam_size))

    def trained_in(self, phase: str) -> list[nn.Parameter]:
        """Return the weights of the `tagger` phase, or those of the `parser` phase: all others."""
        named = self.named_parameters()
        return [x for name, x in named if name.startswith("tagger.") == (phase == "tagger")]
