"""Shuffling, dropping and blanking whole words, for a batch at once and on its device."""

from dataclasses import dataclass

import torch
from torch import Tensor

from leyden.errors import require, suggestion
from leyden.models.nmt.terms import ON_THE_FLY, WITH_ADVERSARIAL_LOSS
from leyden.tasks.nmt.subwords import BLANK, END, PAD

_TERMS = (*WITH_ADVERSARIAL_LOSS, *ON_THE_FLY)


@dataclass(frozen=True)
class Noise:
    """Noise as in Lample et al. 2018, in this order. A word is all of its subwords.

    Args:
        shuffle: No word moves this many places or more; 0 is off.
        drop: The chance that a word is dropped. One word always stays.
        blank: The chance that a word's subwords become blanks.
        terms: The loss terms whose sources get noise.
    """

    shuffle: float = 3.0
    drop: float = 0.1
    blank: float = 0.1
    terms: list[str] | str = "denoising"

    def __post_init__(self) -> None:
        require(
            self.shuffle == 0 or 1 < self.shuffle < float("inf"),
            "--model.noise.shuffle must be above 1, or 0 for no shuffling.",
        )
        for name in ("drop", "blank"):
            require(
                0 <= getattr(self, name) < 1, f"--model.noise.{name} must be from 0 to below 1."
            )
        for term in self.noised_terms:
            require(
                term in _TERMS,
                f"--model.noise.terms: {term!r} is not one of {', '.join(_TERMS)}."
                + suggestion(term, _TERMS),
            )

    @property
    def noised_terms(self) -> set[str]:
        named = self.terms
        return set(named.replace(",", " ").split() if isinstance(named, str) else named)

    def __call__(self, sentences: Tensor, starts_word: Tensor) -> Tensor:
        """Add noise to padded sentences. `starts_word` says of each id whether it opens a word."""
        positions = torch.arange(sentences.size(1), device=sentences.device)
        inside = (sentences != PAD) & (sentences != END) & (positions > 0)
        words = (inside & (starts_word[sentences] | (positions == 1))).cumsum(1)  # from 1

        def per_word() -> Tensor:
            draws = torch.rand(sentences.shape, device=sentences.device, dtype=torch.float32)
            return draws.gather(1, words)

        # The word with the highest draw is a uniform choice among them, and is never dropped.
        draws = per_word().masked_fill(~inside, -1)
        dropped = inside & (draws < self.drop) & (draws < draws.amax(1, keepdim=True))
        tokens = sentences.masked_fill(inside & (per_word() < self.blank), BLANK)
        last = 2 * (len(positions) + self.shuffle)
        keys = torch.where(inside, words + self.shuffle * per_word(), last * (positions > 0))
        order = keys.masked_fill(dropped, 2 * last).argsort(dim=1, stable=True)
        return tokens.masked_fill(dropped, PAD).gather(1, order)
