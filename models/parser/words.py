"""Sentences as ids. Their words are numbered end to end from 2; 0 is no word, and 1 the root."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from leyden.models.parser.attributes import OF_TAGS, Attribute
from leyden.models.parser.config import NetworkConfig
from leyden.nn.devices import sent
from leyden.tasks.parser.batches import spans, starts_of
from leyden.tasks.parser.lexicons import normalised
from leyden.tasks.parser.transitions import Array

NOT_WORDS = 2


@dataclass(frozen=True)
class Words:
    """Everything that a network may know of some sentences.

    Attributes:
        lengths: The words in each sentence.
        forms: For each number, its row in the tables of the attributes of forms.
        tables: Each attribute's ids, for each distinct form or for each tag.
        tags: For each number, its predicted tag's row in the tables of the attributes of tags.
        context: For each number, an encoder's vector.
        spellings: Each word as it was typed, if there is a text encoder to read it.
        pretrained: `[words, width]`: that encoder's vectors, on the host, if they are known.
    """

    lengths: Array
    forms: Tensor
    tables: dict[Attribute, Tensor]
    tags: Tensor | None = None
    context: Tensor | None = None
    spellings: Array | None = None
    pretrained: Array | None = None

    @classmethod
    def of(
        cls, forms: Sequence[str], lengths: Array, config: NetworkConfig, device: torch.device
    ) -> "Words":
        rows = {form: row for row, form in enumerate(dict.fromkeys(forms), NOT_WORDS)}
        numbers = np.array([*range(NOT_WORDS), *map(rows.__getitem__, forms)], dtype=np.int64)
        distinct = [normalised(form, config.folds_quotes) for form in rows]
        tables = {
            attribute: lexicon.table(config.tagset.tags if attribute.name in OF_TAGS else distinct)
            for attribute, lexicon in config.lexicons.items()
        }
        on_device = {name: torch.from_numpy(table).to(device) for name, table in tables.items()}
        spellings = None if config.text_encoder is None else np.array(forms, dtype=object)
        return cls(lengths, torch.from_numpy(numbers).to(device), on_device, spellings=spellings)

    def __len__(self) -> int:
        return len(self.forms) - NOT_WORDS

    def tensor(self, array: Array) -> Tensor:
        """Return an array on the words' device."""
        return sent(torch.from_numpy(array), self.forms.device)

    def ids(self, attribute: Attribute, numbers: Tensor | None = None) -> Tensor:
        """Return an attribute's ids for some numbers, or for all of them."""
        rows = self.tags if attribute.name in OF_TAGS else self.forms
        assert rows is not None
        return self.tables[attribute][rows if numbers is None else rows[numbers]]

    def tagged(self, tags: Tensor) -> "Words":
        """Return these words with a tag for each."""
        first = torch.arange(NOT_WORDS, device=tags.device)
        return replace(self, tags=torch.cat([first, tags + NOT_WORDS]))

    def words_of(self, sentences: Array) -> Array:
        """Return some sentences' words, counting from 0."""
        return spans(starts_of(self.lengths)[sentences], self.lengths[sentences])

    def only(self, sentences: Array) -> "Words":
        """Return some of the sentences, numbered afresh."""
        words = self.words_of(sentences)
        kept = self.tensor(np.r_[:NOT_WORDS, words + NOT_WORDS])
        tags = None if self.tags is None else self.tags[kept]
        spellings, pretrained = (
            None if rows is None else rows[words] for rows in (self.spellings, self.pretrained)
        )
        lengths, forms = self.lengths[sentences], self.forms[kept]
        return Words(lengths, forms, self.tables, tags, None, spellings, pretrained)

    def sentences(self) -> list[list[str]]:
        """Return each sentence's words as they were typed."""
        assert self.spellings is not None
        return [each.tolist() for each in np.split(self.spellings, np.cumsum(self.lengths)[:-1])]
