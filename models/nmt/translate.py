"""From lines of text to scored translations, and to the likelihood of references."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import torch

from leyden.errors import LeydenError, require
from leyden.models.nmt import guidance, revision, search
from leyden.models.nmt.beam import beam_search
from leyden.models.nmt.long_lines import Cutter
from leyden.models.nmt.loops import without_loops
from leyden.models.nmt.network import Langs, Network
from leyden.models.nmt.search import Hypothesis
from leyden.nn.threads import each_alone
from leyden.seeding import derive_seed
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.nmt import sentences
from leyden.tasks.nmt.batches import Direction, pad_sentences
from leyden.tasks.nmt.placeholders import Hidden, RareWordPlaceholders
from leyden.tasks.nmt.protection import Copying, SpanPlaceholders
from leyden.tasks.nmt.subwords import PAD, Subwords
from leyden.training import products

# Longer pairs are scored in equal parts, which bounds the memory that logits take.
_LONGEST_SCORED = 1024
_LONGEST_REVISED = 400  # subwords of a source, with its placeholders spelt out
_SPARE_TOKENS = 10
_LEAST_RATIO = 2.0
Pair = tuple[list[int], list[int]]


class Translation(NamedTuple):
    """Text, and its log-probability divided by its length to the power of the length penalty."""

    text: str
    score: float


class _Candidate(NamedTuple):
    """A translation of one piece. Its length is in subwords, with the end."""

    text: str
    log_prob: float
    length: int


class Trace(NamedTuple):
    """The best search through a line's first piece, and what went wrong in any of its pieces."""

    source: Hidden
    output: list[int]
    capped: bool = False
    looped: bool = False


class Lengths(NamedTuple):
    """A ratio of target to source subwords, and a length, that nearly no training pair passes."""

    ratio: float = 0.0
    longest: float = 0.0


@dataclass(frozen=True)
class SearchSettings:
    """How to decode. The translator's constructor describes each field."""

    beam_size: int
    length_penalty: float
    n_best: int
    temperature: float | None
    sampling_seed: int
    max_length_ratio: float | None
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
    """A network in evaluation mode, set to one direction.

    Attributes:
        banned: The ids that are never generated, placeholders aside.
        guide: Another system, whose translations the search is to lean towards.
        fluency: A language model. With it, a search is not guided, but its result is revised.
    """

    network: Network
    direction: Direction
    settings: SearchSettings
    cutter: Cutter
    banned: Sequence[int]
    lengths: Lengths
    guide: Callable[[list[str]], list[str]] | None = None
    fluency: Callable[[list[str]], Sequence[float]] | None = None

    @property
    def subwords(self) -> Subwords:
        return self.cutter.subwords

    @property
    def copying(self) -> Copying | None:
        return self.cutter.copying

    @property
    def langs(self) -> Langs:
        return self.subwords.lang_ids(*self.direction)

    def traced(self, lines: Sequence[str]) -> list[tuple[list[Translation], Trace | None]]:
        """Return each line's translations, best first, and its trace. A blank line has no trace."""
        cut = [self.cutter.pieces(line) for line in lines]
        pieces = list(chain(*cut))
        sources = [self.text(x.ids, x) for x in pieces] if self.guide else []
        guides = self.guide(sources) if self.guide else []
        revises = self.fluency is not None and self.settings.temperature is None
        found = self._search(pieces, [] if revises else guides)
        most = None if revises else self.settings.n_best
        candidates = [
            [
                _Candidate(self.text(ids, piece), log_prob, len(ids) + 1)
                for ids, log_prob in x[:most]
            ]
            for piece, x in zip(pieces, found, strict=True)
        ]
        if revises:
            self._revise(pieces, sources, guides, candidates)
        each, bests = iter(candidates), (hypotheses[0] for hypotheses in found)
        return [
            (self._joined([next(each) for _ in own]), self._trace([(next(bests), x) for x in own]))
            for own in cut
        ]

    def text(self, ids: list[int], source: Hidden) -> str:
        """Return an output's subwords as text, with no loops and its placeholders spelt out."""
        ids = without_loops(ids, source.ids, self.subwords)
        return self.subwords.decode(self.copying.restore(ids, source) if self.copying else ids)

    def negative_log_likelihoods(
        self, sources: Sequence[str], references: Sequence[str]
    ) -> tuple[list[float], int]:
        """Return the references' unsmoothed negative log-likelihoods, and their token count."""
        pairs: list[Pair] = []
        for source, target in self._encoded(sources, references):
            count = max(1, math.ceil(max(len(source), len(target)) / _LONGEST_SCORED))
            pairs += zip(_equal_parts(source, count), _equal_parts(target, count), strict=True)
        return [-x for x in self._log_probs(pairs)], sum(len(target) + 1 for _, target in pairs)

    def _encoded(self, sources: Sequence[str], targets: Sequence[str]) -> list[Pair]:
        pairs = zip(*map(self.subwords.encode, (sources, targets)), strict=True)
        return [self.copying.in_both(*pair) if self.copying else pair for pair in pairs]

    def _log_probs(self, pairs: Sequence[Pair]) -> list[float]:
        def scored(batch: Sequence[int]) -> list[float]:
            source = self._padded([pairs[i][0] for i in batch], self.direction.source)
            target = self._padded([pairs[i][1] for i in batch], self.direction.target)
            log_probs = self.network(source, target[:, :-1], self.langs).float().log_softmax(-1)
            right = log_probs.gather(2, target[:, 1:, None])[..., 0]
            return right.masked_fill(target[:, 1:] == PAD, 0).sum(1).tolist()

        batches = batches_by_length([max(map(len, pair)) + 2 for pair in pairs], 2048)
        scores = each_alone(scored, batches, self.network.output_bias.device)
        found = dict(zip(chain(*batches), chain(*scores), strict=True))
        return [found[i] for i in range(len(pairs))]

    def _search(self, pieces: list[Hidden], guides: list[str]) -> list[list[Hypothesis]]:
        settings = self.settings
        width = settings.beam_size if settings.temperature is None else settings.n_best
        batches: list[list[int]] = []
        for plain in (True, False):  # a batch shares its banned ids
            own = [i for i, piece in enumerate(pieces) if self._is_plain(piece) == plain]
            lengths = [len(pieces[i].ids) + 2 for i in own]
            cut = batches_by_length(lengths, settings.decode_tokens // width)
            batches += [[own[i] for i in batch] for batch in cut]
        leads = {i: guidance.encoded(x, pieces[i], self.subwords) for i, x in enumerate(guides)}
        sources = [[(pieces[i], leads.get(i, [])) for i in batch] for batch in batches]
        with products.in_fp32():
            outputs = each_alone(self._search_batch, sources, self.network.output_bias.device)
        found = dict(zip(chain(*batches), chain(*outputs), strict=True))
        if not all(best and math.isfinite(best[0].log_prob) for best in found.values()):
            raise LeydenError("The model's probabilities are not finite: its training diverged.")
        return [self._sound_first(found[i], piece) for i, piece in enumerate(pieces)]

    def _revise(
        self,
        pieces: list[Hidden],
        sources: list[str],
        guides: list[str],
        candidates: list[list[_Candidate]],
    ) -> None:
        """Put each piece's revised translation first among its candidates."""
        assert self.fluency is not None
        by_capitals = (
            not isinstance(self.copying, RareWordPlaceholders) or self.copying.capitals_mark_names
        )
        drafts = {}
        for i, ids in enumerate(self.subwords.encode(sources)):
            if len(ids) <= _LONGEST_REVISED:
                texts, copied = [x.text for x in candidates[i]], [*pieces[i].texts.values()]
                drafts[i] = revision.Draft(sources[i], texts, guides[i], copied, by_capitals)
        with products.in_fp32():
            best = revision.revised(
                [*drafts.values()], lambda *x: self._log_probs(self._encoded(*x)), self.fluency
            )
            pairs = self._encoded([sources[i] for i in drafts], best)
            scored = zip(drafts, best, self._log_probs(pairs), pairs, strict=True)
        for i, text, log_prob, (_, ids) in scored:
            if text in (texts := drafts[i].hypotheses):
                del candidates[i][texts.index(text)]
            candidates[i].insert(0, _Candidate(text, log_prob, len(ids) + 1))

    def _is_plain(self, piece: Hidden) -> bool:
        """Whether its translation is to have no placeholder."""
        return isinstance(self.copying, SpanPlaceholders) and not piece.texts

    def _sound_first(self, found: list[Hypothesis], piece: Hidden) -> list[Hypothesis]:
        """Put first the best hypothesis that needs no mending, if there is one."""
        protection = self.copying if isinstance(self.copying, SpanPlaceholders) else None
        if protection and len(piece.texts) == 1:
            words = self.subwords.decode([x for x in piece.ids if x not in protection.ids])
            if not any(map(str.isalnum, words)):  # there is nothing to translate
                return [Hypothesis(piece.ids, 0.0)] * len(found)
        for best in found if self.settings.temperature is None else ():
            is_whole = not protection or protection.is_whole(best.tokens, piece)
            if is_whole and not self._loops(best, piece):
                return [best, *(each for each in found if each is not best)]
        return found

    def _loops(self, found: Hypothesis, piece: Hidden) -> bool:
        return without_loops(found.tokens, piece.ids, self.subwords) != found.tokens

    def _limit(self, piece: Hidden) -> int:
        length, (ratio, longest) = len(piece.ids), self.lengths
        if given := self.settings.max_length_ratio:
            return int(given * length) + _SPARE_TOKENS
        return int(max(_LEAST_RATIO * length, min(ratio * length, longest))) + _SPARE_TOKENS

    def _search_batch(self, batch: list[tuple[Hidden, list[int]]]) -> list[list[Hypothesis]]:
        settings, (pieces, guides) = self.settings, zip(*batch, strict=True)
        source = self._padded([piece.ids for piece in pieces], self.direction.source)
        unused = self.copying.ids if self.copying and self._is_plain(pieces[0]) else []
        constraints = search.Constraints(
            start=self.subwords.start(self.direction.target),
            banned=source.new_tensor([*self.banned, *unused]),
            max_lengths=source.new_tensor(list(map(self._limit, pieces))),
        )
        decoding = self.network.start_decoding(source, self.langs)
        if any(guides):
            decoding = guidance.Guided(decoding, self._padded([*guides], self.direction.target))
        if settings.temperature is not None:
            seeds = [derive_seed(settings.sampling_seed, piece.ids) for piece in pieces]
            return search.sample(
                decoding, constraints, seeds, settings.n_best, settings.temperature
            )
        if settings.beam_size == 1:
            return search.greedy(decoding, constraints)
        return beam_search(
            decoding, constraints, settings.beam_size, settings.length_penalty, settings.margin
        )

    def _trace(self, best: list[tuple[Hypothesis, Hidden]]) -> Trace | None:
        if not best:
            return None
        capped = any(len(x.tokens) >= self._limit(piece) for x, piece in best)
        return Trace(best[0][1], best[0][0].tokens, capped, any(self._loops(*x) for x in best))

    def _joined(self, pieces: list[list[_Candidate]]) -> list[Translation]:
        """Join the pieces' k-th candidates into the line's k-th, scored as one long output."""
        if not pieces:
            return [Translation("", 0.0)]
        translations = []
        for parts in list(zip(*pieces, strict=False))[: self.settings.n_best]:
            texts, log_probs, lengths = zip(*parts, strict=True)
            score = sum(log_probs) / sum(lengths) ** self.settings.length_penalty
            translations.append(Translation(sentences.join([*texts]), score))
        # The first stays first in a beam, so that asking for more never changes the best.
        fixed = 1 if self.settings.temperature is None else 0
        rest = sorted(translations[fixed:], key=lambda each: -each.score)
        return translations[:fixed] + rest

    def _padded(self, rows: list[list[int]], lang: str) -> torch.Tensor:
        return pad_sentences(rows, self.subwords.start(lang)).to(self.network.output_bias.device)


def mishaps(traces: Sequence[Trace | None]) -> str:
    """Count the lines whose search went wrong, if any did."""
    counts = {
        "reached the length limit (--model.max_length_ratio)": sum(x.capped for x in traces if x),
        "fell into a loop, which was cut out": sum(x.looped for x in traces if x),
    }
    return "; ".join(f"{n:,} of {len(traces):,} lines {what}" for what, n in counts.items() if n)


def _equal_parts(ids: list[int], count: int) -> list[list[int]]:
    return [ids[len(ids) * i // count : len(ids) * (i + 1) // count] for i in range(count)]
