"""Which batches make up a training step."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import TypeVar

from leyden.datamodules.nmt.languages import choose
from leyden.errors import require
from leyden.tasks.nmt.batches import Direction, Route

Names = list[str] | str | None
Way = TypeVar("Way", Direction, Route, str)


@dataclass(frozen=True)
class Terms:
    """The directions of each loss term: all, none or a list. The model holds their weights.

    Args:
        parallel: Such as en-fr, from train.L. auto is `directions`, if there are such files.
        back_parallel: Such as en-fr, from synthetic back.en-fr.en to real back.en-fr.fr.
        warm_start: Such as en-fr, from the phrase-based translation of mono.fr to mono.fr.
        denoising: Languages, from mono.L.
        back_translation: Round trips such as en-fr-en, from mono.en, which all means; or pivots
            such as en-de-fr, from train.en and train.fr.
        autoencoding: Such as en-fr-fr, from train.en and train.fr.
        discriminator: Its updates in each step, each on a batch of every language.
        language_model: Their updates in each step, for each language.
        generate_ahead: The on-the-fly terms translate this many steps' sentences together.
    """

    parallel: Names = "auto"
    back_parallel: Names = None
    warm_start: Names = None
    denoising: Names = None
    back_translation: Names = None
    autoencoding: Names = None
    discriminator: int = 0
    language_model: int = 0
    generate_ahead: int = 16

    def __post_init__(self) -> None:
        for name, least in (("discriminator", 0), ("language_model", 0), ("generate_ahead", 1)):
            require(getattr(self, name) >= least, f"--data.terms.{name} must be at least {least}.")


class Plan:
    """`Terms`, checked against the languages. `parallel` is None until the files decide it."""

    def __init__(
        self, terms: Terms, langs: Sequence[str], directions: list[Direction], all_mono: bool
    ) -> None:
        def chosen(name: str, every: Sequence[Way], meant_by_all: Sequence[Way]) -> list[Way]:
            return choose(getattr(terms, name), every, meant_by_all, f"--data.terms.{name}")

        self.terms, self.langs, self._all_mono = terms, list(langs), all_mono
        pairs = [Direction(*pair) for pair in permutations(langs, 2)]
        self.round_trips = [Route(a, b, a) for a, b in pairs]
        self.pivots = [Route(*three) for three in permutations(langs, 3)]
        self.parallel = None if terms.parallel == "auto" else chosen("parallel", pairs, pairs)
        self.back_parallel = chosen("back_parallel", pairs, pairs)
        self.warm_start = chosen("warm_start", pairs, pairs)
        self.denoising = chosen("denoising", langs, langs)
        self.back_translation = chosen(
            "back_translation", self.round_trips + self.pivots, self.round_trips
        )
        self.autoencoding = chosen(
            "autoencoding",
            [Route(a, b, b) for a, b in pairs],
            [Route(a, b, b) for a, b in directions],
        )

    @property
    def mono_langs(self) -> list[str]:
        """The languages whose monolingual text is read, by a term or for vectors."""
        if self._all_mono or self.terms.discriminator or self.terms.language_model:
            return self.langs
        used = {*self.denoising, *(lang for pair in self.warm_start for lang in pair)}
        used |= {route.source for route in self.back_translation if route in self.round_trips}
        return [lang for lang in self.langs if lang in used]

    @property
    def named_langs(self) -> set[str]:
        """The languages that some term names."""
        ways = (*(self.parallel or ()), *self.back_parallel, *self.back_translation)
        return {*self.mono_langs, *(lang for way in (*ways, *self.autoencoding) for lang in way)}

    @property
    def on_the_fly_pairs(self) -> list[Direction]:
        """The parallel text that the on-the-fly terms read."""
        routes = (*self.back_translation, *self.autoencoding)
        return [Direction(a, c) for a, _, c in routes if a != c]
