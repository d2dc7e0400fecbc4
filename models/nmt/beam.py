"""Beam search. No sentence's result depends on the rest of its batch."""

import math

import torch
from torch import Tensor

from leyden.models.nmt.search import Constraints, Decoding, Hypothesis
from leyden.tasks.nmt.subwords import END

_GROUP = 32


def beam_search(
    decoding: Decoding,
    constraints: Constraints,
    width: int,
    length_penalty: float,
    margin: float | None = None,
) -> list[list[Hypothesis]]:
    """Return each sentence's finished hypotheses, best first.

    Each step takes the `2 * width` best extensions, finishes those that end and rank within
    `width`, and goes on with the best `width` others. A sentence stops once it has `width`
    finished hypotheses, unless a live one is ahead of them all: with a confident model, poor
    short hypotheses would otherwise crowd out the right one.

    Args:
        margin: Drop an extension whose log-probability is this far behind the best one's, or
            behind the pace of the best finished hypothesis (Freitag and Al-Onaizan 2017).
    """
    device, size = constraints.banned.device, len(constraints.max_lengths)
    finished: list[list[Hypothesis]] = [[] for _ in range(size)]
    best = [-math.inf] * size
    network = (_EveryPlace if margin is None else _LivePlaces)(decoding, constraints)
    sentences = torch.arange(size, device=device)
    prefixes = torch.full((size, 1, 1), constraints.start, device=device)  # [sentences, places, ..]
    totals = torch.zeros(size, 1, device=device)
    for length in range(int(constraints.max_lengths.max()) + 1):
        # One more than the width, since one of them may be the end.
        steps, words = network.best_steps(prefixes[..., -1], length, sentences, width + 1)
        extended = (totals[..., None] + steps).flatten(1)
        totals, choices = extended.topk(min(2 * width, extended.size(1)))
        parents, tokens = choices // steps.size(2), words.flatten(1).gather(1, choices)
        numbers, divisor = sentences.tolist(), (length + 1) ** length_penalty
        if margin is not None:
            pace = totals.new_tensor([best[number] * divisor for number in numbers])
            least = torch.maximum(totals[:, 0], pace) - margin
            totals = totals.masked_fill(totals < least[:, None], -math.inf)

        rows, ranks = ((tokens == END) & (totals > -math.inf))[:, :width].nonzero(as_tuple=True)
        ended = prefixes[rows, parents[rows, ranks], 1:].tolist()
        for row, ids, total in zip(rows.tolist(), ended, totals[rows, ranks].tolist(), strict=True):
            finished[numbers[row]].append(Hypothesis(ids, total))
            best[numbers[row]] = max(best[numbers[row]], total / divisor)

        going_on = totals.masked_fill(tokens == END, -math.inf)
        totals, ranks = going_on.topk(min(width, tokens.size(1)))
        leaders = (totals[:, 0] / divisor).tolist()
        unsettled = [
            row
            for row, (number, leader) in enumerate(zip(numbers, leaders, strict=True))
            if leader > (best[number] if len(finished[number]) >= width else -math.inf)
        ]
        if not unsettled:
            break
        rows = torch.tensor(unsettled, device=device)
        parents, tokens = parents.gather(1, ranks)[rows], tokens.gather(1, ranks)[rows]
        sentences, totals = sentences[rows], totals[rows]
        network.keep(rows, rows[:, None] * prefixes.size(1) + parents, totals > -math.inf)
        prefixes = torch.cat([prefixes[rows[:, None], parents], tokens[..., None]], 2)
    return [
        sorted(found, key=lambda hypothesis: -hypothesis.score(length_penalty))[:width]
        for found in finished
    ]


class _EveryPlace:
    """Runs the network on each place in the beams. A sentence's places share its source."""

    def __init__(self, decoding: Decoding, constraints: Constraints) -> None:
        self.decoding, self.constraints = decoding, constraints

    def best_steps(
        self, tokens: Tensor, length: int, sentences: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        """Return `[sentences, places, count]` log-probabilities, and their tokens."""
        log_probs = self.constraints.log_probs(self.decoding.step(tokens), length, sentences)
        steps, words = highest(log_probs.flatten(0, 1), min(count, log_probs.size(2)))
        return steps.unflatten(0, tokens.shape), words.unflatten(0, tokens.shape)

    def keep(self, sentences: Tensor, parents: Tensor, live: Tensor) -> None:
        """Go on with some sentences. `parents` gives each new place's old one, counting through."""
        self.decoding.keep(sentences, parents.flatten())


class _LivePlaces(_EveryPlace):
    """Skips the empty places, by handing the network each hypothesis as a sentence of its own."""

    def __init__(self, decoding: Decoding, constraints: Constraints) -> None:
        super().__init__(decoding, constraints)
        size = len(constraints.max_lengths)
        self.live = torch.ones(size, 1, dtype=torch.bool, device=constraints.banned.device)

    def best_steps(
        self, tokens: Tensor, length: int, sentences: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        live = self.live.nonzero(as_tuple=True)
        found, theirs = super().best_steps(tokens[live][:, None], length, sentences[live[0]], count)
        steps = found.new_full((*tokens.shape, found.size(2)), -math.inf)
        words = torch.zeros_like(steps, dtype=torch.long)
        steps[live], words[live] = found[:, 0], theirs[:, 0]
        return steps, words

    def keep(self, sentences: Tensor, parents: Tensor, live: Tensor) -> None:
        rows = (self.live.flatten().cumsum(0) - 1)[parents[live]]
        self.decoding.keep(rows, rows)
        self.live = live


def highest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each row's `topk`, which on a CPU reads scores twenty times slower than `amax`.

    The best scores all lie in the groups with the best maxima, so only those are searched.
    """
    size = scores.size(1)
    groups = size // _GROUP
    if groups < 4 * count:
        return scores.topk(count)
    grouped, columns = groups * _GROUP, torch.arange(size, device=scores.device)
    leading = (
        scores[:, :grouped].unflatten(1, (_GROUP, groups)).amax(1).topk(count, sorted=False)[1]
    )
    members = (leading[..., None] + columns[:grouped:groups]).flatten(1)
    members = torch.cat([members, columns[grouped:].expand(len(scores), -1)], 1)
    found, places = scores.gather(1, members).topk(count)
    return found, members.gather(1, places)
