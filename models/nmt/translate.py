"""From lines of text to scored translations, and to the likelihood of references."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import torch

from leyden.errors import LeydenError, require
from leyden.models.nmt import long_lines, search
from leyden.models.nmt.beam import beam_search
from leyden.models.nmt.network import Langs, Network
from leyden.models.nmt.search import Hypothesis
from leyden.nn.threads import each_alone
from leyden.seeding import derive_seed
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.nmt.batches import Direction, pad_sentences
from leyden.tasks.nmt.placeholders import Placeholders, Word
from leyden.tasks.nmt.subwords import PAD, Subwords

# Longer pairs are scored in equal parts, which bounds the memory that logits take.
_LONGEST_SCORED = 1024
_SPARE_TOKENS = 10
Words = dict[int, Word]


class Translation(NamedTuple):
    """Text, and its log-probability divided by its length to the power of the length penalty."""

    text: str
    score: float


class Trace(NamedTuple):
    """The subwords that a search read and wrote, and the words behind their placeholders."""

    source: list[int]
    output: list[int]
    words: Words


@dataclass(frozen=True)
class SearchSettings:
    """How to decode. The translator's constructor describes each field."""

    beam_size: int
    length_penalty: float
    n_best: int
    temperature: float | None
    sampling_seed: int
    max_length_ratio: float
    decode_tokens: int
    beam_margin: float | None = None

    def __post_init__(self) -> None:
        sizes = ("beam_size", "n_best", "max_length_ratio", "decode_tokens")
        for name in (*sizes, "temperature", "beam_margin"):
            value = getattr(self, name)
            require(value is None or 0 < value < math.inf, f"--model.{name} must be above 0.")
        require(abs(self.length_penalty) <= 10, "--model.length_penalty must be from -10 to 10.")
        require(
            self.temperature is not None or self.n_best <= self.beam_size,
            f"--model.n_best {self.n_best} needs --model.beam_size {self.n_best} or more.",
        )

    @property
    def margin(self) -> float | None:
        """A list of several translations needs the hypotheses that a margin would drop."""
        return self.beam_margin if self.n_best == 1 else None

    def __str__(self) -> str:
        if self.temperature is not None:
            return f"sampled at temperature {self.temperature:g}, seed {self.sampling_seed}"
        if self.beam_size == 1:
            return "greedy"
        within = f" within {self.margin:g}" if self.margin else ""
        return f"beam {self.beam_size}{within}, length penalty {self.length_penalty:g}"


@dataclass(frozen=True)
class TextTranslator:
    """A network in evaluation mode, set to one direction."""

    network: Network
    subwords: Subwords
    direction: Direction
    settings: SearchSettings
    piece_length: int
    banned: Sequence[int] | None = None  # by default, what is never generated
    placeholders: Placeholders | None = None

    @property
    def langs(self) -> Langs:
        return self.subwords.lang_ids(*self.direction)

    def translate(self, lines: Sequence[str]) -> list[list[Translation]]:
        """Return each line's best translations, best first. A blank line gets one blank."""
        return [translations for translations, _ in self.traced(lines)]

    def traced(self, lines: Sequence[str]) -> list[tuple[list[Translation], Trace | None]]:
        """As `translate`, with the best search through the first piece of each line."""
        hidden = [
            list(map(self._substitute, self._cut(ids))) for ids in self.subwords.encode(lines)
        ]
        found = iter(self._search([ids for line in hidden for ids, _ in line]))
        results = []
        for line in hidden:
            parts = [(next(found), words) for _, words in line]
            trace = Trace(line[0][0], parts[0][0][0].tokens, line[0][1]) if line else None
            results.append((self._join(parts), trace))
        return results

    def text(self, ids: list[int], words: Words) -> str:
        """Return an output's subwords as text, with its placeholders spelt out."""
        return self.subwords.decode(
            self.placeholders.restore(ids, words) if self.placeholders else ids
        )

    def negative_log_likelihoods(
        self, sources: Sequence[str], references: Sequence[str]
    ) -> tuple[list[float], int]:
        """Return the references' unsmoothed negative log-likelihoods, and their token count."""
        pairs: list[tuple[list[int], list[int]]] = []
        for source, target in zip(*map(self.subwords.encode, (sources, references)), strict=True):
            if self.placeholders is not None:
                source, target = self.placeholders.substitute_in_both(
                    source, target, self.direction.source
                )
            count = max(1, math.ceil(max(len(source), len(target)) / _LONGEST_SCORED))
            pairs += zip(_equal_parts(source, count), _equal_parts(target, count), strict=True)
        losses: list[float] = []
        for batch in batches_by_length([max(map(len, pair)) + 2 for pair in pairs], 2048):
            source_ids = self._padded([pairs[i][0] for i in batch], self.direction.source)
            target_ids = self._padded([pairs[i][1] for i in batch], self.direction.target)
            logits = self.network(source_ids, target_ids[:, :-1], self.langs)
            log_probs = logits.float().log_softmax(-1)
            right = log_probs.gather(2, target_ids[:, 1:, None])[..., 0]
            losses += right.masked_fill(target_ids[:, 1:] == PAD, 0).sum(1).neg().tolist()
        return losses, sum(len(target) + 1 for _, target in pairs)

    def _search(self, sentences: list[list[int]]) -> list[list[Hypothesis]]:
        settings = self.settings
        width = settings.beam_size if settings.temperature is None else settings.n_best
        lengths = [len(ids) + 2 for ids in sentences]
        batches = batches_by_length(lengths, settings.decode_tokens // width)
        sources = [[sentences[i] for i in batch] for batch in batches]
        outputs = each_alone(self._search_batch, sources, self.network.output_bias.device)
        found = dict(zip(chain(*batches), chain(*outputs), strict=True))
        if not all(best and math.isfinite(best[0].log_prob) for best in found.values()):
            raise LeydenError("The model's probabilities are not finite: its training diverged.")
        return [found[i] for i in range(len(sentences))]

    def _search_batch(self, sentences: list[list[int]]) -> list[list[Hypothesis]]:
        settings = self.settings
        source = self._padded(sentences, self.direction.source)
        limits = [int(settings.max_length_ratio * len(ids)) + _SPARE_TOKENS for ids in sentences]
        constraints = search.Constraints(
            start=self.subwords.start(self.direction.target),
            banned=source.new_tensor(self.banned or self.subwords.never_generated()),
            max_lengths=source.new_tensor(limits),
        )
        decoding = self.network.start_decoding(source, self.langs)
        if settings.temperature is not None:
            seeds = [derive_seed(settings.sampling_seed, ids) for ids in sentences]
            return search.sample(
                decoding, constraints, seeds, settings.n_best, settings.temperature
            )
        if settings.beam_size == 1:
            return search.greedy(decoding, constraints)
        return beam_search(
            decoding, constraints, settings.beam_size, settings.length_penalty, settings.margin
        )

    def _cut(self, ids: list[int]) -> list[list[int]]:
        fits = ids and len(self._substitute(ids)[0]) <= self.piece_length
        return [ids] if fits else long_lines.cut(ids, self.piece_length, self.subwords)

    def _substitute(self, ids: list[int]) -> tuple[list[int], Words]:
        return (
            self.placeholders.substitute(ids, self.direction.source)
            if self.placeholders
            else (ids, {})
        )

    def _join(self, found: list[tuple[list[Hypothesis], Words]]) -> list[Translation]:
        """Join the pieces' k-th hypotheses into the line's k-th, scored as one long output."""
        if not found:
            return [Translation("", 0.0)]
        translations = []
        hypotheses, hidden = zip(*found, strict=True)
        for parts in list(zip(*hypotheses, strict=False))[: self.settings.n_best]:
            texts = map(self.text, (part.tokens for part in parts), hidden)
            length = sum(len(part.tokens) + 1 for part in parts)
            score = sum(part.log_prob for part in parts) / length**self.settings.length_penalty
            translations.append(Translation(" ".join(filter(None, texts)), score))
        # The first stays first in a beam, so that asking for more never changes the best.
        fixed = 1 if self.settings.temperature is None else 0
        return translations[:fixed] + sorted(translations[fixed:], key=lambda each: -each.score)

    def _padded(self, sentences: list[list[int]], lang: str) -> torch.Tensor:
        return pad_sentences(sentences, self.subwords.start(lang)).to(
            self.network.output_bias.device
        )


def _equal_parts(ids: list[int], count: int) -> list[list[int]]:
    return [ids[len(ids) * i // count : len(ids) * (i + 1) // count] for i in range(count)]
