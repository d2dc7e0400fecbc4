"""The training treebank as the network reads it: every gold state's features, worked out once."""

import logging

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.parser.network import Network
from leyden.models.parser.shape import Shape
from leyden.models.parser.tagset import UNSEEN
from leyden.models.parser.templates import Features
from leyden.models.parser.words import Words
from leyden.seeding import derive_seed
from leyden.tasks.nmt.batches import batches_by_length
from leyden.tasks.parser.batches import Derivations, spans, starts_of
from leyden.tasks.parser.transitions import Array, System

log = logging.getLogger(__name__)
_WORDS_REPLAYED, _WORDS_TAGGED = 50_000, 4000


class GoldStates:
    """The features and the gold action of each state of some sentences.

    Args:
        lengths: The words in each sentence.
        actions: The gold actions, end to end.
        steps: How many each sentence has.
    """

    def __init__(
        self, features: Features, system: System, lengths: Array, actions: Array, steps: Array
    ) -> None:
        self.features, self.lengths, self.steps = features, lengths, steps
        self.actions, self._first_states = actions.astype(np.int64), starts_of(steps)
        self._first_words = starts_of(lengths)
        self._rows = np.empty((len(actions), len(features)), dtype=np.int32)
        for batch in batches_by_length(lengths.tolist(), _WORDS_REPLAYED):
            states, numbers = system.start(lengths[batch]), self._first_states[batch]
            while len(states):
                self._rows[numbers] = features.rows(states)
                system.apply(states, actions[numbers])
                unfinished = np.flatnonzero(~states.done)
                states, numbers = states.take(unfinished), numbers[unfinished] + 1

    def of_states(self, numbers: Array) -> tuple[Array, Array]:
        """Return rows, whose words are numbered in the whole treebank, and their actions."""
        sentences = np.searchsorted(self._first_states, numbers, side="right") - 1
        rows = self.features.among(self._rows[numbers], self._first_words[sentences])
        return rows, self.actions[numbers]

    def of_sentences(self, sentences: Array) -> tuple[Array, Array]:
        """Return rows, whose words are numbered in these sentences alone, and their actions."""
        numbers = self.states_of(sentences)
        first_words = np.repeat(starts_of(self.lengths[sentences]), self.steps[sentences])
        return self.features.among(self._rows[numbers], first_words), self.actions[numbers]

    def states_of(self, sentences: Array) -> Array:
        return spans(self._first_states[sentences], self.steps[sentences])


class Examples:
    """The training sentences' words, gold tags and gold states."""

    def __init__(self, derivations: Derivations, shape: Shape, device: torch.device) -> None:
        lengths = derivations.lengths
        self.words = Words.of(derivations.forms, lengths, shape, device)
        self.tags, self.heads = shape.tagset.ids(derivations.analyses), derivations.heads
        self.parsing = GoldStates(
            shape.features, shape.system, lengths, derivations.actions, derivations.steps
        )
        count = len(shape.tagset)
        self.tagging = shape.tagger_features and GoldStates(
            shape.tagger_features, shape.tagging, lengths, np.maximum(self.tags, 0) % count, lengths
        )
        self._same_upos = None
        if (new := (self.tags >= count) | (self.tags == UNSEEN)).any():
            self._same_upos = self.words.tensor(shape.tagset.same_upos()).float()
            log.warning(
                "%s of %s words have a tag that the checkpoint lacks. They train only their UPOS, "
                "but for %s whose UPOS is new too.",
                *(f"{x:,}" for x in (new.sum(), len(new), (self.tags == UNSEEN).sum())),
            )
        self._tagged: dict[int | None, Words] = {}

    def tag_loss(self, scores: Tensor, numbers: Array) -> Tensor:
        """Return the summed cross-entropy of some words' gold tags."""
        log_probs = scores.float().log_softmax(1)
        if self._same_upos is not None:
            sums = (log_probs.exp() @ self._same_upos).float()
            log_probs = torch.cat([log_probs, sums.clamp(min=1e-30).log()], 1)
        return F.nll_loss(log_probs, self.words.tensor(self.tags[numbers]), reduction="sum")

    def tagged(self, network: Network, copy: int | None) -> Words:
        """Return the words with the window tagger's tags: a noisy copy's, or its best for None.

        They depend on its weights alone, so a resumed run finds the same ones.
        """
        if copy not in self._tagged:
            assert network.tagger is not None
            device = self.words.forms.device
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.manual_seed(derive_seed("noisy tags", copy))
                network.tagger.train(copy is not None)
                self._tagged[copy] = self.words.tagged(self._tags(network))
                network.tagger.train(network.training)
        return self._tagged[copy]

    def forget_tags(self) -> None:
        """Call this when the tagger's weights change."""
        self._tagged.clear()

    @torch.no_grad()
    def _tags(self, network: Network) -> Tensor:
        words = self.words
        tags = words.forms.new_empty(len(words))
        for batch in map(np.array, batches_by_length(words.lengths.tolist(), _WORDS_TAGGED)):
            tags[words.tensor(words.words_of(batch))] = network.window_tags(words.only(batch))
        return tags
