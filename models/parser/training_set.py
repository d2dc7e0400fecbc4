"""The training treebank as the network reads it: every gold state's features, worked out once."""

import numpy as np
import torch
from torch import Tensor

from leyden.models.parser.config import NetworkConfig
from leyden.models.parser.network import Network
from leyden.models.parser.targets import UNKNOWN, action_targets, tag_targets
from leyden.models.parser.templates import Features
from leyden.models.parser.words import Words
from leyden.seeding import derive_seed
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.parser.batches import Batch, Derivations, StateBatch, spans, starts_of
from leyden.tasks.parser.transitions import Array, TransitionSystem

_WORDS_REPLAYED, _WORDS_TAGGED = 50_000, 4000


class GoldStates:
    """The features and the gold action of each state of some sentences.

    Args:
        lengths: The words in each sentence.
        actions: The gold actions, end to end.
        steps: How many each sentence has.
    """

    def __init__(
        self,
        features: Features,
        system: TransitionSystem,
        lengths: Array,
        actions: Array,
        steps: Array,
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

    def rows_of_states(self, numbers: Array) -> Array:
        """Return some states' features, with words numbered in the whole treebank."""
        sentences = np.searchsorted(self._first_states, numbers, side="right") - 1
        return self.features.renumbered(self._rows[numbers], self._first_words[sentences])

    def rows_of_sentences(self, sentences: Array) -> Array:
        """Return their states' features, with words numbered in these sentences alone."""
        first_words = np.repeat(starts_of(self.lengths[sentences]), self.steps[sentences])
        return self.features.renumbered(self._rows[self.states_of(sentences)], first_words)

    def actions_of(self, sentences: Array) -> Array:
        return self.actions[self.states_of(sentences)]

    def states_of(self, sentences: Array) -> Array:
        return spans(self._first_states[sentences], self.steps[sentences])


class TrainingSet:
    """The training sentences' words, gold tags and gold states, which a batch picks by number."""

    def __init__(
        self, derivations: Derivations, config: NetworkConfig, device: torch.device
    ) -> None:
        lengths = derivations.lengths
        self.words = Words.of(derivations.forms, lengths, config, device)
        self.tags = tag_targets(derivations.analyses, config.tagset, device)
        self.actions = action_targets(derivations, config.system, device)
        self.heads = np.where(derivations.has_head, derivations.heads, UNKNOWN)
        self.parser_states = GoldStates(
            config.features, config.system, lengths, derivations.actions, derivations.steps
        )
        is_exact = self.actions.ids == derivations.actions
        self.has_gold_path = np.logical_and.reduceat(is_exact, starts_of(derivations.steps))
        self.tagger_states: GoldStates | None = None
        if config.tagger_features is not None:
            self.tagger_states = GoldStates(
                config.tagger_features, config.tagger_system, lengths, self.tags.first(), lengths
            )
        self._tagged: dict[int | None, Words] = {}

    def words_in(self, batch: Batch) -> Array:
        """Return the numbers of a batch's words in the treebank."""
        if isinstance(batch, StateBatch):
            return batch.words
        return self.words.words_of(batch.sentences)

    def states_in(self, batch: Batch) -> Array:
        """Return the numbers of a batch's gold states in the treebank."""
        if isinstance(batch, StateBatch):
            return batch.states
        return self.parser_states.states_of(batch.sentences)

    def counts(self, batch: Batch, for_tagger: bool) -> dict[str, int]:
        """Return the work in a batch."""
        if isinstance(batch, StateBatch):
            return {"states": len(batch.words if for_tagger else batch.states)}
        return {"words": int(self.words.lengths[batch.sentences].sum())}

    def tagger_rows(self, batch: Batch) -> Tensor:
        """Return the window tagger's features for each word of a batch."""
        assert self.tagger_states is not None
        return self.words.tensor(self.tagger_states.rows_of_states(self.words_in(batch)))

    def parser_rows(self, batch: Batch) -> Tensor:
        """Return the parser's features for each gold state of a batch."""
        if isinstance(batch, StateBatch):
            return self.words.tensor(self.parser_states.rows_of_states(batch.states))
        return self.words.tensor(self.parser_states.rows_of_sentences(batch.sentences))

    def gold_actions(self, batch: Batch) -> Tensor:
        """Return `[states]`: the oracle's action in each gold state, as `Targets` numbers it."""
        return self.words.tensor(self.actions.ids[self.states_in(batch)])

    def gold_heads(self, batch: Batch) -> Tensor:
        """Return `[words]`: each word's head in its sentence, from 1; 0 is the root; or UNKNOWN."""
        return self.words.tensor(self.heads[self.words_in(batch)])

    def gold_tags(self, batch: Batch) -> Tensor:
        """Return `[words]`: each word's tag, as `Targets` numbers it."""
        return self.words.tensor(self.tags.ids[self.words_in(batch)])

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
