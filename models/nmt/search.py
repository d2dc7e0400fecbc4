"""Greedy and sampled search, and what any search asks of a network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from leyden.tasks.nmt.subwords import END


class Decoding(Protocol):
    """A network part-way through a batch, with the same number of hypotheses per sentence."""

    def step(self, tokens: Tensor) -> Tensor:
        """Append `[sentences, hypotheses]` tokens, and return the logits of the next ones.

        The search may overwrite them.
        """

    def keep(self, sentences: Tensor, rows: Tensor) -> None:
        """Go on with these sentences, which may repeat, and these rows of all the hypotheses."""


class Hypothesis(NamedTuple):
    """A translation's ids, without start and end tokens, and its log-probability with the end."""

    tokens: list[int]
    log_prob: float

    def score(self, length_penalty: float) -> float:
        return self.log_prob / (len(self.tokens) + 1) ** length_penalty


@dataclass(frozen=True)
class Constraints:
    """What may be generated.

    Attributes:
        start: The target language's start token.
        banned: Ids that are never generated.
        max_lengths: For each sentence, the number of tokens after which the end is forced.
    """

    start: int
    banned: Tensor
    max_lengths: Tensor

    def log_probs(self, logits: Tensor, length: int, sentences: Tensor) -> Tensor:
        """Return the model's own log-probabilities, but minus infinity for what is forbidden."""
        logits = logits.float().contiguous()
        in_place = logits.is_cpu and logits.is_inference()  # a copy would overflow the CPU's cache
        log_probs = torch.log_softmax(logits, -1, out=logits if in_place else None)
        log_probs.index_fill_(-1, self.banned, -math.inf)
        if length == 0:
            log_probs[..., END] = -math.inf
        full = (self.max_lengths[sentences] <= length).nonzero()[:, 0]
        if len(full):
            ending = log_probs[full, :, END]
            log_probs[full] = -math.inf
            log_probs[full, :, END] = ending
        return log_probs


def greedy(decoding: Decoding, constraints: Constraints) -> list[list[Hypothesis]]:
    """Take the likeliest token at every step."""
    return _follow(decoding, constraints, None, 1.0)


def sample(
    decoding: Decoding,
    constraints: Constraints,
    seeds: Sequence[int],
    count: int,
    temperature: float,
) -> list[list[Hypothesis]]:
    """Draw `count` translations of each sentence, from that sentence's own seed."""
    lengths = constraints.max_lengths.tolist()
    uniforms = torch.zeros(len(seeds), max(lengths) + 1, count)
    for row, seed, length in zip(uniforms, seeds, lengths, strict=True):
        row[: length + 1].uniform_(generator=torch.Generator().manual_seed(seed))
    return _follow(decoding, constraints, uniforms.to(constraints.banned.device), temperature)


def _follow(
    decoding: Decoding, constraints: Constraints, uniforms: Tensor | None, temperature: float
) -> list[list[Hypothesis]]:
    """Extend each hypothesis by one token a step, with no competition between hypotheses."""
    device, size = constraints.banned.device, len(constraints.max_lengths)
    width = 1 if uniforms is None else uniforms.size(2)
    steps = int(constraints.max_lengths.max()) + 1
    output = torch.full((size, width, steps), END, device=device)
    totals = torch.zeros(size, width, device=device)
    sentences = torch.arange(size, device=device)
    tokens = torch.full((size, width), constraints.start, device=device)
    for length in range(steps):
        ended = tokens == END
        log_probs = constraints.log_probs(decoding.step(tokens), length, sentences)
        if uniforms is None:
            tokens = log_probs.argmax(-1)
        else:
            cumulative = (log_probs / temperature).softmax(-1).cumsum(-1)
            # 1 - u is above zero, so a token of probability zero is never reached.
            drawn = (1 - uniforms[sentences, length])[..., None] * cumulative[..., -1:]
            tokens = torch.searchsorted(cumulative, drawn)[..., 0].clamp_(
                max=log_probs.size(-1) - 1
            )
        tokens = tokens.masked_fill(ended, END)
        totals[sentences] += log_probs.gather(-1, tokens[..., None])[..., 0].masked_fill(ended, 0)
        output[sentences, :, length] = tokens
        live = (tokens != END).any(1).nonzero()[:, 0]
        if len(live) == 0:
            break
        if len(live) < len(sentences):
            rows = live[:, None] * width + torch.arange(width, device=device)
            decoding.keep(live, rows.flatten())
            sentences, tokens = sentences[live], tokens[live]
    return [
        [
            Hypothesis(ids[: [*ids, END].index(END)], total)
            for ids, total in zip(*sentence, strict=True)
        ]
        for sentence in zip(output.tolist(), totals.tolist(), strict=True)
    ]
