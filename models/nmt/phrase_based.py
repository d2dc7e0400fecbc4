"""The phrase-based translators that a model keeps beside its network, one for each direction."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

from leyden.errors import require
from leyden.models.nmt.translate import Translation
from leyden.tasks.nmt.batches import Direction, ParallelText
from leyden.tasks.nmt.spans import CopyRules

if TYPE_CHECKING:  # scipy is slow to import
    from leyden.models.pbsmt.supervised import SupervisedTranslator

log = logging.getLogger(__name__)
System = Literal["neural", "pbsmt", "auto"]


class PhraseTranslator:
    """Answers as `TextTranslator` does. A score is the decoder's, for each source word."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self._built: SupervisedTranslator | None = None

    def traced(self, lines: Sequence[str]) -> list[tuple[list[Translation], None]]:
        return [([Translation(*found)], None) for found in _translated(self, tuple(lines))]

    @property
    def built(self) -> "SupervisedTranslator":
        from leyden.models.pbsmt.supervised import SupervisedTranslator

        self._built = self._built or SupervisedTranslator.from_state(self.state)
        return self._built


@lru_cache(maxsize=32)  # each validation of a run asks for the same batches
def _translated(translator: PhraseTranslator, lines: tuple[str, ...]) -> list[tuple[str, float]]:
    return translator.built.translate(lines)


class PhraseBased:
    """Learns them, and remembers where they beat the network.

    Attributes:
        wins: Whether a direction's did so in the latest validation.
    """

    def __init__(self, system: System) -> None:
        self.system = system
        self.learnt: dict[Direction, PhraseTranslator] = {}
        self.wins: dict[Direction, bool] = {}
        self._is_current = False  # they were learnt in this run, and not in one that it fine-tunes

    def learn(self, texts: Iterable[ParallelText], vocabs: Mapping[str, str]) -> None:
        from leyden.models.pbsmt.supervised import SupervisedTranslator

        for text in () if self._is_current else texts:
            pairs = f"{len(text.sources):,}"
            log.info("Learning phrases for %s from %s pairs.", text.direction, pairs)
            rules = CopyRules.of(vocabs, text.direction)
            learnt = SupervisedTranslator.learn(text.sources, text.targets, text.monolingual, rules)
            self.learnt[text.direction] = PhraseTranslator(learnt.state())
        self._is_current = True
        require(self.learnt, f"--model.system {self.system} needs parallel training text.")

    def chosen(self, direction: Direction) -> PhraseTranslator | None:
        """Return a direction's translator, unless the network is to translate."""
        if self.system == "pbsmt":
            require(
                direction in self.learnt,
                f"The model has no phrase-based translator for {direction}. Train one with "
                "--config nmt/pbsmt.yaml, or give --model.system neural.",
            )
        is_chosen = self.system == "pbsmt" or (self.system == "auto" and self.wins.get(direction))
        return self.learnt[direction] if is_chosen else None

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint keeps, which is nothing if none has been learnt."""
        each = [
            {"direction": list(way), "wins": self.wins.get(way, False), "translator": x.state}
            for way, x in self.learnt.items()
        ]
        return {"directions": each, "is_current": self._is_current} if each else {}

    def restore(self, state: Mapping[str, Any], is_current: bool) -> None:
        each = {Direction(*x["direction"]): x for x in state.get("directions", ())}
        self.learnt = {way: PhraseTranslator(x["translator"]) for way, x in each.items()}
        self.wins = {way: x["wins"] for way, x in each.items()}
        self._is_current = is_current and state.get("is_current", False)
