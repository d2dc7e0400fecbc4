"""A pretrained Transformer that gives each word a vector, the mean of its subwords'."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.nn.devices import sent
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.parser.batches import starts_of
from leyden.tasks.parser.typography import plain
from leyden.training import products

_MOST_SUBWORDS = 24  # of one word, which may be an address or a row of dashes
_SUBWORDS_AT_ONCE = 2048


class Window(NamedTuple):
    """The subwords of a sentence that are read together, and those whose vectors are kept."""

    read: range
    kept: range


def windows(length: int, size: int) -> Iterator[Window]:
    """Cover a sentence with windows that overlap by half, and keep the middle of each."""
    done, margin = 0, size // 4
    while done < length:
        start = max(0, min(done - margin, length - size))
        end = min(start + size, length)
        kept = range(done, end if end == length else end - margin)
        yield Window(range(start, end), kept)
        done = kept.stop


class TextEncoder(nn.Module):
    """Averages some layers of a model from `transformers`, as UDPipe 2 does (Straka et al. 2019).

    Args:
        layers: Their numbers, from 1.
        window: The most subwords that it reads at once, with the special ones around them.
    """

    def __init__(
        self, transformer: nn.Module, tokeniser: Any, layers: Sequence[int], window: int
    ) -> None:
        super().__init__()
        self.transformer, self.tokeniser, self.layers = transformer, tokeniser, list(layers)
        probe = tokeniser("a", return_special_tokens_mask=True)
        ids, inner = probe["input_ids"], np.flatnonzero(np.equal(probe["special_tokens_mask"], 0))
        self.before, self.after = ids[: inner[0]], ids[inner[-1] + 1 :]
        self.width: int = transformer.config.hidden_size  # type: ignore[union-attr, assignment]
        self.room = window - len(self.before) - len(self.after)

    def forward(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """Return `[words, width]`, for the sentences' words end to end."""
        device = next(self.parameters()).device
        subwords = self._subwords(list(chain(*sentences)))
        ids, sizes = list(chain(*subwords)), np.array([len(each) for each in subwords])
        lengths = np.add.reduceat(sizes, starts_of(np.array([len(each) for each in sentences])))
        parts = [
            (first, window)
            for first, length in zip(starts_of(lengths).tolist(), lengths.tolist(), strict=True)
            for window in windows(length, self.room)
        ]
        states, rows, count = [], np.empty(len(ids), dtype=np.int64), 0
        for batch in batches_by_length([len(x.read) for _, x in parts], _SUBWORDS_AT_ONCE):
            texts = [
                [*self.before, *ids[first + read.start : first + read.stop], *self.after]
                for first, (read, _) in (parts[number] for number in batch)
            ]
            states.append(self._states(texts, device))
            for first, (read, kept) in (parts[number] for number in batch):
                offset = count + len(self.before) - read.start
                rows[first + kept.start : first + kept.stop] = np.add(kept, offset)
                count += states[-1].size(1)
        chosen, starts = (sent(torch.from_numpy(x), device) for x in (rows, starts_of(sizes)))
        every = torch.cat([each.flatten(0, 1) for each in states])
        return F.embedding_bag(chosen, every, starts, mode="mean")

    def _subwords(self, words: list[str]) -> list[list[int]]:
        """A word that spells a special token is still text, and one that vanishes is unknown."""
        distinct = list(dict.fromkeys(words))
        texts = [f" {plain(word)}" for word in distinct]
        found = self.tokeniser(
            texts, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        unknown = [self.tokeniser.unk_token_id or 0]
        ids = dict(zip(distinct, found["input_ids"], strict=True))
        return [ids[word][:_MOST_SUBWORDS] or unknown for word in words]

    def _states(self, texts: list[list[int]], device: torch.device) -> Tensor:
        """Return `[texts, longest, width]`."""
        lengths = np.array([len(text) for text in texts])
        real = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(real.shape, self.tokeniser.pad_token_id or 0, dtype=np.int64)
        padded[real] = list(chain(*texts))
        ids, mask = (sent(torch.from_numpy(x), device) for x in (padded, real.astype(np.int64)))
        with nullcontext() if torch.is_grad_enabled() else products.in_fp32():
            outputs = self.transformer(
                input_ids=ids, attention_mask=mask, output_hidden_states=True
            )
        return torch.stack([outputs.hidden_states[x].float() for x in self.layers]).mean(0)
