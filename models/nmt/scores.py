"""BLEU, chrF and perplexity over a whole split, exact on any number of ranks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import regex
import torch
from sacrebleu.metrics import BLEU, CHRF
from torch import Tensor
from torchmetrics import Metric

from leyden.tasks.nmt.subwords import normalise

# sacrebleu's tokenisers that need no download and no extra package.
Tokenizer = Literal["13a", "intl", "zh", "char", "none"]
_LETTERS, _HAN = regex.compile(r"[\p{L}\p{M}]+"), regex.compile(r"\p{Han}+")
# Line_Break=SA is Thai, Lao, Khmer, Burmese and their kin. Korean has spaces, but between phrases.
_BY_CHARACTER = regex.compile(
    r"[\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=SA}\p{Tibetan}\p{Yi}\p{Javanese}"
    r"\p{Balinese}\p{Bopomofo}]+"
)
# A mean of more letters between spaces marks any other text that is written without them.
_LONGEST_WORDS = 20
_JACKKNIFE_PARTS = 50
_UNITS_PER_NAT = 1 << 24
_WRONG = "WRONG"  # matches nothing in lowercased text


class Perplexity(Metric):
    """Perplexity per subword. Sums are integers, so the order of adding cannot change them."""

    full_state_update = False
    nll: Tensor
    tokens: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.add_state("nll", torch.tensor(0), dist_reduce_fx="sum")
        self.add_state("tokens", torch.tensor(0), dist_reduce_fx="sum")

    def update(self, losses: Sequence[float], tokens: int) -> None:
        # A diverged model's loss is capped, so that it scores as badly as can be shown.
        self.nll += sum(round((x if x < 1e6 else 1e6) * _UNITS_PER_NAT) for x in losses)
        self.tokens += tokens

    def compute(self) -> Tensor:
        mean = int(self.nll) / _UNITS_PER_NAT / max(1, int(self.tokens))
        return torch.tensor(min(mean, 80.0), dtype=torch.float64).exp()


@dataclass(frozen=True)
class Score:
    """A corpus-level score, kept as each line's counts so that its error can be estimated.

    sacrebleu's own significance tests use the same two private methods, and it has no public ones.
    """

    metric: BLEU | CHRF
    counts: np.ndarray  # [lines, statistics]

    @classmethod
    def of(cls, metric: BLEU | CHRF, outputs: Sequence[str], references: Sequence[str]) -> "Score":
        return cls(metric, np.array(metric._extract_corpus_statistics(outputs, [references])))

    @property
    def value(self) -> float:
        """From 0 to 100."""
        return self._of_totals(self.counts.sum(0))

    @property
    def signature(self) -> str:
        return str(self.metric.get_signature())

    def standard_error(self, other: "Score") -> float:
        """Return that of the difference from a score on the same lines, by a grouped jackknife."""
        parts = min(len(self.counts), _JACKKNIFE_PARTS)
        if parts < 2:
            return math.inf
        differences = self._without_each(parts) - other._without_each(parts)
        return float(np.sqrt((parts - 1) * differences.var()))

    def _without_each(self, parts: int) -> np.ndarray:
        totals = self.counts.sum(0)
        rests = (totals - self.counts[part::parts].sum(0) for part in range(parts))
        return np.array([self._of_totals(rest) for rest in rests])

    def _of_totals(self, totals: np.ndarray) -> float:
        return self.metric._compute_score_from_stats(totals.tolist()).score


def corpus_scores(
    outputs: Sequence[str], references: Sequence[str], tokenizer: Tokenizer
) -> dict[str, Score]:
    """Return sacrebleu's scores.

    torchmetrics' own BLEU and chrF are slower, and differ from sacrebleu's in their defaults.
    """
    with_words, chrf = Score.of(CHRF(word_order=2), outputs, references), CHRF()
    chrf.num_refs = 1  # for its signature
    return {
        "bleu": Score.of(BLEU(tokenize=tokenizer, force=True), outputs, references),
        "bleu_lc": Score.of(
            BLEU(tokenize=tokenizer, force=True, lowercase=True), outputs, references
        ),
        # chrF++ has chrF's three counts for each order of characters, and then those for words.
        "chrf": Score(chrf, with_words.counts[:, : 3 * chrf.char_order]),
        "chrf++": with_words,
    }


def round_trip_scores(
    sources: Sequence[str], middles: Sequence[str], returns: Sequence[str], tokenizer: Tokenizer
) -> tuple[Score, float]:
    """Return `round_trip` and `copied`, for lines translated into another language and back.

    A model that copies its input would get a perfect BLEU. So `round_trip` is the lowercased BLEU
    in which a word that also stands in the middle translation counts as wrong. `copied` is the
    share of the sources' words that stand there.
    """
    split = BLEU(tokenize=tokenizer).tokenizer
    references, hypotheses, words, copied = [], [], 0, 0
    for lines in zip(sources, middles, returns, strict=True):
        source, middle, back = (split(normalise(line).lower()).split() for line in lines)
        carried = set(filter(_is_word, middle))
        references.append(" ".join(source))
        hypotheses.append(" ".join(_WRONG if token in carried else token for token in back))
        words += sum(map(_is_word, source))
        copied += sum(token in carried for token in source)
    bleu = Score.of(BLEU(tokenize="none", force=True), hypotheses, references)
    return bleu, copied / max(1, words)


def tokenizer_for(references: Sequence[str]) -> Tokenizer:
    """Return the tokeniser that suits the references' script, whatever their language's code."""
    text = " ".join(references)
    letters, han, others = (sum(map(len, x.findall(text))) for x in (_LETTERS, _HAN, _BY_CHARACTER))
    # One such character says about as much as three Latin letters, as in names among them.
    if 3 * (han + others) > letters - han - others:
        return "zh" if han > 10 * others else "char"
    return "char" if letters > _LONGEST_WORDS * len(text.split()) else "13a"


def _is_word(token: str) -> bool:
    return any(map(str.isalpha, token))
