"""The losses of one batch."""

from dataclasses import dataclass
from typing import Literal

import torch.nn.functional as F
from torch import Tensor

from leyden.models.parser import beam_loss
from leyden.models.parser.examples import Examples
from leyden.models.parser.network import Network
from leyden.models.parser.scorer import Prepared, Scorer
from leyden.tasks.parser.batches import SentenceBatch, StateBatch

Normalisation = Literal["local", "global"]
Batch = SentenceBatch | StateBatch
Terms = dict[str, Tensor]


@dataclass(frozen=True)
class Objective:
    """`DependencyParser` describes the settings. Illegal actions are not masked."""

    examples: Examples
    normalisation: Normalisation
    beam_size: int
    train_beam_steps: int | None
    l2: float

    def of_tagger(self, network: Network, batch: Batch) -> Terms:
        """Return the window tagger's terms."""
        assert network.tagger is not None and self.examples.tagging
        self.examples.forget_tags()
        words, gold = self.examples.words, self.examples.tagging
        if isinstance(batch, SentenceBatch):
            numbers = gold.states_of(batch.sentences)
            batch = StateBatch(numbers, numbers, len(numbers), 0)
        scores = network.tagger(words, words.tensor(gold.of_states(batch.words)[0]))
        tags = self.examples.tag_loss(scores, batch.words) / batch.size
        return {"tags": tags, **self._penalty(network.tagger)}

    def of_parser(self, network: Network, batch: Batch, copy: int | None) -> Terms:
        """Return the parser's terms, and an encoder's. `copy` picks the window's tags."""
        examples, terms = self.examples, self._penalty(network.parser)
        words = examples.words if network.encoder else examples.tagged(network, copy)
        if isinstance(batch, StateBatch):
            features, gold = map(words.tensor, examples.parsing.of_states(batch.states))
            arcs = F.cross_entropy(network.parser(words, features).float(), gold, reduction="sum")
            return {"arcs": arcs / batch.size, **terms}
        numbers = words.words_of(batch.sentences)
        words = words.only(batch.sentences)
        if network.encoder:
            words, scores = network.encoded(words)
            count = batch.size if self.normalisation == "global" else len(numbers)
            terms["tags"] = examples.tag_loss(scores, numbers) / count
            if network.heads:
                heads = words.tensor(examples.heads[numbers])
                terms["heads"] = F.nll_loss(network.heads(words), heads, reduction="sum") / count
        scorer = Prepared(network.parser, words)
        rows, actions = examples.parsing.of_sentences(batch.sentences)
        if self.normalisation == "local":
            scores = scorer(words.tensor(rows), noisy=True).float()
            return {"arcs": F.cross_entropy(scores, words.tensor(actions)), **terms}
        steps, system = examples.parsing.steps[batch.sentences], network.shape.system
        found = beam_loss.contests(
            scorer, system, actions, steps, self.beam_size, self.train_beam_steps
        )
        return {"arcs": beam_loss.loss(scorer, found) / batch.size, **terms}

    def _penalty(self, scorer: Scorer) -> Terms:
        return {"l2": self.l2 * scorer.penalty()} if self.l2 else {}
