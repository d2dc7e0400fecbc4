"""Translating on the fly, to make the sources of back-translation."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from leyden.errors import require
from leyden.models.nmt import search
from leyden.models.nmt.beam import beam_search
from leyden.models.nmt.network import Network
from leyden.seeding import derive_seed
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.nmt.batches import BackTranslationBatch, Route, pad_sentences
from leyden.tasks.nmt.subwords import Subwords

_LENGTH_RATIO, _SPARE_TOKENS = 1.5, 10


@dataclass(frozen=True)
class Generation:
    """How the on-the-fly terms make their sources, and what they train.

    Args:
        refresh_steps: The copy of the weights that translates is renewed this often.
        momentum: The share of the old copy that a renewal keeps.
        beam_size: Width of the beam; 1 is greedy.
        temperature: Sample at this temperature instead of searching.
        batch_tokens: Source subwords times hypotheses that are decoded at once.
        updates: The side that these terms train.
        soft_temperature: Let the gradient reach the first hop too, through a softmax at this
            temperature over its scores for the generated sentence.
    """

    refresh_steps: int = 16
    momentum: float = 0.0
    beam_size: int = 1
    temperature: float | None = None
    batch_tokens: int = 8000
    updates: Literal["both", "encoder", "decoder"] = "both"
    soft_temperature: float | None = None

    def __post_init__(self) -> None:
        option = "--model.generation"
        sizes = ("refresh_steps", "beam_size", "batch_tokens", "temperature", "soft_temperature")
        for name in sizes:
            value = getattr(self, name)
            require(value is None or 0 < value < math.inf, f"{option}.{name} must be above 0.")
        require(0 <= self.momentum < 1, f"{option}.momentum must be from 0 to below 1.")
        require(
            self.temperature is None or self.beam_size == 1,
            f"{option}.temperature samples and {option}.beam_size searches; give one.",
        )

    @property
    def optimizers(self) -> list[str]:
        """The names of those that these terms step."""
        return ["encoder", "decoder"] if self.updates == "both" else [self.updates]


class Generator:
    """A frozen copy of the network, which translates several steps' sentences at once.

    A step's sources depend only on the copy and on the data. So a checkpoint holds the copy, the
    same on every rank, and a resumed run makes the waiting translations again.
    """

    def __init__(
        self,
        network_with: Callable[[Mapping[str, Tensor]], Network],
        settings: Generation,
        subwords: Subwords,
        banned: Mapping[str, Sequence[int]],
    ) -> None:
        self.network_with, self.settings = network_with, settings
        self.subwords, self.banned = subwords, banned
        self._copy: Network | None = None
        self._taken_at = 0
        self._waiting: dict[tuple[Route, int], list[list[int]]] = {}

    def is_stale(self, step: int) -> bool:
        period = self.settings.refresh_steps
        return self._copy is None or step // period != self._taken_at // period

    def refresh(self, weights: Mapping[str, Tensor], step: int) -> None:
        if self._copy is None:
            self._copy = self.network_with({name: x.clone() for name, x in weights.items()})
        elif self.settings.momentum:
            for name, old in self._copy.state_dict().items():
                old.lerp_(weights[name], 1 - self.settings.momentum)
        else:
            self._copy.load_state_dict(weights)
        self._taken_at, self._waiting = step, {}

    def state(self) -> dict[str, Any] | None:
        if self._copy is None:
            return None
        return {"weights": self._copy.state_dict(), "step": self._taken_at}

    def restore(self, state: Mapping[str, Any] | None, device: torch.device) -> None:
        self._copy, self._waiting = None, {}
        if state is not None:
            self.refresh({k: x.to(device) for k, x in state["weights"].items()}, state["step"])

    def translate(self, batch: BackTranslationBatch, step: int, seed: int) -> Tensor:
        """Return the padded translations of a step's sources into the route's middle language."""
        route, lookahead = batch.route, batch.lookahead
        if (route, step) not in self._waiting:
            first = step - lookahead.place
            period = self.settings.refresh_steps
            end = min(first + len(lookahead.sources), (step // period + 1) * period)
            # After a resume these include steps already trained, so that rounding is the same.
            steps = range(max(first, self._taken_at), end)
            sentences = [ids for each in steps for ids in lookahead.sources[each - first]]
            found = iter(self._search(sentences, route, derive_seed(seed, route, steps.start)))
            self._waiting = {key: x for key, x in self._waiting.items() if key[0] != route}
            for each in steps:
                self._waiting[route, each] = [next(found) for _ in lookahead.sources[each - first]]
        rows = pad_sentences(self._waiting[route, step], self.subwords.start(route.via))
        return rows.to(batch.pairs.source.device, non_blocking=True)

    @torch.no_grad()
    def _search(self, sentences: list[list[int]], route: Route, seed: int) -> list[list[int]]:
        assert self._copy is not None
        settings, subwords = self.settings, self.subwords
        langs = subwords.lang_ids(route.source, route.via)
        lengths = [len(ids) for ids in sentences]
        found: list[list[int]] = [[] for _ in sentences]
        for batch in batches_by_length(lengths, settings.batch_tokens // settings.beam_size):
            source = pad_sentences([sentences[i] for i in batch], subwords.start(route.source))
            source = source.to(self._copy.output_bias.device)
            limits = [int(_LENGTH_RATIO * lengths[i]) + _SPARE_TOKENS for i in batch]
            constraints = search.Constraints(
                subwords.start(route.via),
                source.new_tensor(self.banned[route.via]),
                source.new_tensor(limits),
            )
            decoding = self._copy.start_decoding(source, langs)
            if settings.temperature is not None:
                seeds = [derive_seed(seed, i) for i in batch]
                best = search.sample(decoding, constraints, seeds, 1, settings.temperature)
            elif settings.beam_size == 1:
                best = search.greedy(decoding, constraints)
            else:
                best = beam_search(decoding, constraints, settings.beam_size, 1.0)
            for i, hypotheses in zip(batch, best, strict=True):
                # A diverged model finds nothing; its loss is about to end the run.
                found[i] = hypotheses[0].tokens if hypotheses else []
        return found
