"""The phrase-based translators that a model keeps beside its network, one for each direction."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

from leyden.errors import require
from leyden.models.nmt.translate import Translation
from leyden.tasks.nmt.batches import Direction, HasParallelText, HasStart
from leyden.tasks.nmt.spans import CopyRules

if TYPE_CHECKING:  # scipy is slow to import
    from leyden.models.pbsmt.supervised import SupervisedTranslator
    from leyden.models.pbsmt.translator import OneWay

log = logging.getLogger(__name__)
System = Literal["neural", "pbsmt", "combined", "auto"]


class PhraseTranslator:
    """Answers as `TextTranslator` does. A score is the decoder's, for each source word."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self._validated: dict[tuple[str, ...], list[str]] = {}

    @property
    def is_start(self) -> bool:
        """Whether it was learnt without pairs, as the network's first teacher."""
        return "source" in self.state

    @cached_property
    def built(self) -> "SupervisedTranslator | OneWay":
        from leyden.models.pbsmt.supervised import SupervisedTranslator
        from leyden.models.pbsmt.translator import OneWay

        return (OneWay if self.is_start else SupervisedTranslator).from_state(self.state)

    def traced(self, lines: Sequence[str]) -> list[tuple[list[Translation], None]]:
        return [([Translation(*found)], None) for found in self.built.translate(lines)]

    def fluency(self, lines: Sequence[str]) -> list[float]:
        """Return the log-probabilities of target lines under a start's language model."""
        return cast("OneWay", self.built).fluency(lines)

    def remembered(self, lines: Sequence[str]) -> list[str]:
        """Translate a batch that a run's validations are likely to ask for again."""
        if (key := tuple(lines)) not in self._validated:
            self._validated[key] = [text for text, _ in self.built.translate(lines)]
        return self._validated[key]


class PhraseBased:
    """Learns them, and remembers which system did best in each direction.

    Attributes:
        winners: Those of the latest validation.
        failure: Why the run's monolingual texts could teach nothing, if they could not.
    """

    def __init__(self, system: System) -> None:
        self.system = system
        self.learnt: dict[Direction, PhraseTranslator] = {}
        self.winners: dict[Direction, str] = {}
        self.failure: str | None = None
        self._is_current = False  # they were learnt in this run, and not in one that it fine-tunes

    def learn(self, data: object, vocabs: Mapping[str, str]) -> None:
        """Take the data's statistical start, and learn from any pairs if phrases may translate."""
        if self._is_current:
            return
        self.failure = data.failure() if isinstance(data, HasStart) else None
        for direction, state in data.starts() if isinstance(data, HasStart) else ():
            self.learnt[direction] = PhraseTranslator(state)
        wanted = self.system != "neural"
        for text in data.parallel_texts() if wanted and isinstance(data, HasParallelText) else ():
            from leyden.models.pbsmt.supervised import SupervisedTranslator

            pairs = f"{len(text.sources):,}"
            log.info("Learning phrases for %s from %s pairs.", text.direction, pairs)
            rules = CopyRules.of(vocabs, text.direction)
            learnt = SupervisedTranslator.learn(text.sources, text.targets, text.monolingual, rules)
            self.learnt[text.direction] = PhraseTranslator(learnt.state())
        self._is_current = True
        require(
            self.learnt or self.system in ("neural", "auto"),
            f"--model.system {self.system} needs parallel text, or --data.terms.warm_start.",
        )

    def system_of(self, direction: Direction) -> str:
        """Return what translates in a direction: `neural`, `pbsmt` or `combined`."""
        if self.system == "auto":
            return self.winners.get(direction, "neural")
        require(
            self.system == "neural" or direction in self.learnt,
            f"The model has no phrase-based translator for {direction}. Train with "
            "--model.system auto or --config nmt/pbsmt.yaml, or give --model.system neural.",
        )
        return self.system

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint keeps. A start that is only scored stays in the data's cache."""
        is_used = self.system != "neural"
        each = [
            {"direction": list(way), "winner": self.winners.get(way), "translator": x.state}
            for way, x in self.learnt.items()
            if is_used or not x.is_start
        ]
        is_current = self._is_current and is_used
        known = {"directions": each, "is_current": is_current, "failure": self.failure}
        return known if each or self.failure else {}

    def restore(self, state: Mapping[str, Any], is_current: bool) -> None:
        each = {Direction(*x["direction"]): x for x in state.get("directions", ())}
        self.learnt = {way: PhraseTranslator(x["translator"]) for way, x in each.items()}
        self.winners = {way: x["winner"] for way, x in each.items() if x["winner"]}
        self.failure = state.get("failure")
        self._is_current = is_current and state.get("is_current", False)
