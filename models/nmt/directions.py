"""What a model remembers of the directions it was trained in."""

import logging

import torch
from torch import Tensor, nn

from leyden.errors import UserError, require, suggestion
from leyden.tasks.nmt.batches import Direction

log = logging.getLogger(__name__)
_UNTRAINED_PIECE_LENGTH = 175


class TrainedDirections(nn.Module):
    """The length of the longest training source in each direction; 0 for one never trained."""

    longest_source: Tensor
    preferred: Tensor

    def __init__(self, langs: list[str]) -> None:
        super().__init__()
        self.langs = langs
        self.register_buffer(
            "longest_source", torch.zeros(len(langs), len(langs), dtype=torch.long)
        )
        self.register_buffer("preferred", torch.zeros(2, dtype=torch.long))
        self._warned: set[Direction] = set()

    def record(self, direction: Direction, longest_source: int) -> None:
        source, target = map(self.langs.index, direction)
        self.longest_source[source, target].clamp_(min=longest_source)

    def prefer(self, direction: Direction) -> None:
        """Make a direction the default; after fine-tuning, older ones may have been forgotten."""
        for slot, lang in zip(self.preferred, direction, strict=True):
            slot.fill_(self.langs.index(lang))

    def piece_length(self, lang: str) -> int:
        """Return the length past which the model has never read a sentence of `lang`."""
        return int(self.longest_source[self.langs.index(lang)].max()) or _UNTRAINED_PIECE_LENGTH

    def require_known(self, lang: str | None, option: str) -> None:
        require(
            lang is None or lang in self.langs,
            f"{option}: the model knows {', '.join(self.langs)}, not {lang}."
            + suggestion(str(lang), self.langs, cutoff=0.6),
        )

    def trained(self) -> list[Direction]:
        """Return the directions, the default first. Denoising translates nothing."""
        return [each for each in self._recorded() if each.source != each.target]

    def _recorded(self) -> list[Direction]:
        pairs = self.longest_source.nonzero().tolist()
        pairs.sort(key=self.preferred.tolist().__ne__)
        return [Direction(self.langs[i], self.langs[j]) for i, j in pairs]

    def choose(self, source: str | None, target: str | None) -> Direction:
        """Complete a direction from the trained ones, and refuse one that cannot work."""
        self.require_known(source, "--model.source")
        self.require_known(target, "--model.target")
        every, trained = self._recorded(), self.trained()
        for direction in trained:
            if source in (None, direction.source) and target in (None, direction.target):
                return direction
        possible = [Direction(read.source, written.target) for read in every for written in every]
        # Without both languages named, a model that has learnt some direction guesses no other.
        for direction in possible if (source and target) or not trained else ():
            wanted = source in (None, direction.source) and target in (None, direction.target)
            if wanted and direction.source != direction.target:
                if direction not in self._warned:
                    self._warned.add(direction)
                    log.warning("The model was not trained on %s, so this is zero-shot.", direction)
                return direction
        raise UserError(
            f"The model was trained on {', '.join(map(str, trained)) or 'no direction'}, so it "
            f"cannot translate {source or 'anything'} to {target or 'anything'}. Change "
            "--model.source, --model.target or --data.directions, or train in that direction."
        )
