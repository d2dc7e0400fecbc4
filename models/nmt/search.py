"""Greedy, sampled and beam search. No sentence's result depends on the rest of its batch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from leyden.tasks.nmt.subwords import END

_GROUP = 32


class Decoding(Protocol):
    """A network part-way through a batch, with the same number of hypotheses per sentence."""

    def step(self, tokens: Tensor) -> Tensor:
        """Append `[sentences, hypotheses]` tokens, and return the logits of the next ones.

        The search may overwrite them.
        """

    def keep(self, sentences: Tensor, rows: Tensor) -> None:
        """Go on with these sentences, and these rows of the flattened hypotheses."""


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


def highest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each row's `topk`, which on a CPU reads scores twenty times slower than `amax`.

    The best scores all lie in the groups with the best maxima, so only those are searched.
    """
    size = scores.size(1)
    groups = size // _GROUP
    if groups < 4 * count:
        return scores.topk(count)
    grouped, columns = groups * _GROUP, torch.arange(size, device=scores.device)
    leading = scores[:, :grouped].unflatten(1, (_GROUP, groups)).amax(1).topk(count).indices
    members = (leading[..., None] + columns[:grouped:groups]).flatten(1)
    members = torch.cat([members, columns[grouped:].expand(len(scores), -1)], 1)
    found, places = scores.gather(1, members).topk(count)
    return found, members.gather(1, places)


def beam_search(
    decoding: Decoding, constraints: Constraints, width: int, length_penalty: float
) -> list[list[Hypothesis]]:
    """Return each sentence's finished hypotheses, best first.

    Each step takes the `2 * width` best extensions, finishes those that end and rank within
    `width`, and goes on with the best `width` others. A sentence stops once it has `width`
    finished hypotheses, unless a live one is ahead of them all: with a confident model, poor
    short hypotheses would otherwise crowd out the right one.
    """
    device, size = constraints.banned.device, len(constraints.max_lengths)
    finished: list[list[Hypothesis]] = [[] for _ in range(size)]
    best = [-math.inf] * size
    sentences = torch.arange(size, device=device)
    prefixes = torch.full(
        (size, 1, 1), constraints.start, device=device
    )  # [sentences, live, length + 1]
    totals = torch.zeros(size, 1, device=device)
    for length in range(int(constraints.max_lengths.max()) + 1):
        log_probs = constraints.log_probs(decoding.step(prefixes[..., -1]), length, sentences)
        _, live, vocab_size = log_probs.shape
        extended = log_probs.add_(totals[..., None]).flatten(1)
        totals, choices = highest(extended, min(2 * width, extended.size(1)))
        parents, tokens = choices // vocab_size, choices % vocab_size
        numbers = sentences.tolist()

        rows, ranks = ((tokens == END) & (totals > -math.inf))[:, :width].nonzero(as_tuple=True)
        ended = prefixes[rows, parents[rows, ranks], 1:].tolist()
        for row, ids, total in zip(rows.tolist(), ended, totals[rows, ranks].tolist(), strict=True):
            hypothesis = Hypothesis(ids, total)
            finished[numbers[row]].append(hypothesis)
            best[numbers[row]] = max(best[numbers[row]], hypothesis.score(length_penalty))

        totals, ranks = totals.masked_fill(tokens == END, -math.inf).topk(
            min(width, tokens.size(1))
        )
        leaders = (totals[:, 0] / (length + 1) ** length_penalty).tolist()
        unsettled = [
            row
            for row, (number, leader) in enumerate(zip(numbers, leaders, strict=True))
            if leader > (best[number] if len(finished[number]) >= width else -math.inf)
        ]
        if not unsettled:
            break
        rows = torch.tensor(unsettled, device=device)
        parents, tokens = parents.gather(1, ranks)[rows], tokens.gather(1, ranks)[rows]
        decoding.keep(rows, (rows[:, None] * live + parents).flatten())
        prefixes = torch.cat([prefixes[rows[:, None], parents], tokens[..., None]], 2)
        sentences, totals = sentences[rows], totals[rows]
    return [
        sorted(found, key=lambda hypothesis: -hypothesis.score(length_penalty))[:width]
        for found in finished
    ]
