"""The feed-forward network that scores a state's actions (Chen and Manning 2014)."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.parser.attributes import Attribute, Lexicon
from leyden.models.parser.config import Initialisation
from leyden.models.parser.embedding import DropoutRates, Embedding
from leyden.models.parser.templates import ACTION, CONTEXT, LABEL, Features
from leyden.models.parser.words import NOT_WORDS, Words
from leyden.nn.dropout import Dropout


class Scorer(nn.Module):
    """An embedding for each slot of each template, then ReLU layers, then a score per action."""

    columns: Tensor

    def __init__(
        self,
        features: Features,
        lexicons: Mapping[Attribute, Lexicon],
        labels: int,
        sizes: Sequence[int],
        dropout: DropoutRates,
    ) -> None:
        """`sizes` are the hidden layers', and then the number of actions."""
        super().__init__()
        self.features = features
        # The encoder's table holds only what stands in for no word and for the root.
        rows = {LABEL: NOT_WORDS + labels, ACTION: NOT_WORDS + sizes[-1], CONTEXT: NOT_WORDS}
        self.tables = nn.ModuleList(
            Embedding(rows.get(x.attribute.name) or lexicons[x.attribute], x.dim, dropout)
            for x in features.templates
        )
        # A buffer, since a copy from the host in `forward` could not be compiled for a GPU.
        columns = [column for each in features.columns for column in each]
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.widths = [each.dim * len(each.positions) for each in features.templates]
        *hidden, output = (nn.Linear(*pair) for pair in pairwise([sum(self.widths), *sizes]))
        self.hidden, self.output = nn.ModuleList(hidden), output
        self.dropout, self.hidden_dropout = Dropout(dropout.vector), Dropout(dropout.hidden)

    def initialise(self, kind: Initialisation, output_only: bool = False) -> None:
        for layer in self.layers[-1 if output_only else 0 :]:
            layer.reset_parameters()
            if kind == "syntaxnet":
                nn.init.normal_(layer.weight, std=1e-4)
                nn.init.constant_(layer.bias, 0.0 if layer is self.output else 0.2)

    @property
    def layers(self) -> list[nn.Linear]:
        return [*self.hidden, self.output]

    def forward(self, words: Words, rows: Tensor) -> Tensor:
        """Return `[states, actions]` scores, for states that share few words."""
        templates, parts = self.features.templates, []
        slots = rows.index_select(1, self.columns).split([len(x.positions) for x in templates], 1)
        for template, table, values in zip(templates, self.tables, slots, strict=True):
            ids = values if template.of_state else words.ids(template.attribute, values)
            parts.append(table(ids).flatten(1))
        return self.after_first(self.layers[0](self.dropout(torch.cat(parts, 1))), True)

    def after_first(self, outputs: Tensor, hidden_dropout: bool) -> Tensor:
        """Return the scores that follow from the first layer's outputs."""
        for layer in self.layers[1:]:
            outputs = outputs.relu()
            outputs = layer(self.hidden_dropout(outputs) if hidden_dropout else outputs)
        return outputs

    def penalty(self) -> Tensor:
        """Return half the squared norm of the hidden layers' weights and biases."""
        squares = [each.float().square().sum() for each in self.hidden.parameters()]
        return torch.stack(squares).sum() / 2 if squares else self.output.bias.new_zeros(())

    def vectors(self, number: int, words: Words) -> Tensor:
        """Return a template's vector for each word, or for each label or action."""
        template, table = self.features.templates[number], self.tables[number]
        assert isinstance(table, Embedding)
        if template.of_state:
            return table.weight
        if template.attribute.name != CONTEXT:
            return self.dropout(table(words.ids(template.attribute)))
        assert words.context is not None
        return self.dropout(torch.cat([table.weight.to(words.context.dtype), words.context]))


class PrecomputedScorer:
    """A scorer that has multiplied each word's vectors by its first layer once, for every slot.

    This is Chen and Manning's pre-computation trick. A state then costs a sum of rows in place of
    a product, which is most of a search's work. Every state of a sentence sees the same dropout
    of its words.
    """

    def __init__(self, scorer: Scorer, words: Words) -> None:
        self.scorer, self.words, self.features = scorer, words, scorer.features
        first, features = scorer.layers[0], scorer.features
        alike: dict[tuple[int, ...], list[int]] = {}
        for number, columns in enumerate(features.columns):
            alike.setdefault(tuple(columns), []).append(number)
        bounds = list(pairwise([0, *accumulate(scorer.widths)]))
        self._blocks: list[tuple[Tensor, Tensor, Tensor]] = []
        for columns_, numbers in alike.items():
            slots = len(columns_)
            vectors = torch.cat([scorer.vectors(number, words) for number in numbers], 1)
            parts = [first.weight[:, slice(*bounds[x])].unflatten(1, (slots, -1)) for x in numbers]
            weight = torch.cat([part.transpose(0, 1) for part in parts], 2).flatten(0, 1)
            table = F.linear(vectors.to(weight.dtype), weight).view(len(vectors) * slots, -1)
            places = words.tensor(np.array(columns_))
            self._blocks.append((table, places, torch.arange(slots, device=table.device)))

    def __call__(self, rows: Tensor, hidden_dropout: bool = False) -> Tensor:
        """Return `[states, actions]` scores. A search leaves the hidden layers' dropout off."""
        outputs: Tensor = self.scorer.layers[0].bias
        for table, places, slots in self._blocks:
            chosen = rows[:, places] * len(slots) + slots
            outputs = outputs + F.embedding_bag(chosen, table, mode="sum")
        return self.scorer.after_first(outputs, hidden_dropout)
