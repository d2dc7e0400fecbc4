"""BLEU, chrF and perplexity over a whole split, exact on any number of ranks."""

from collections.abc import Sequence
from typing import Literal

import torch
from sacrebleu.metrics import BLEU, CHRF
from torch import Tensor
from torchmetrics import Metric

from leyden.tasks.nmt.subwords import normalise

# sacrebleu's tokenisers that need no download and no extra package.
Tokenizer = Literal["13a", "intl", "zh", "char", "none"]
_UNSPACED: dict[str, Tokenizer] = {"zh": "zh", "ja": "char", "th": "char"}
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


def corpus_scores(
    hypotheses: Sequence[str], references: Sequence[str], lang: str, tokenizer: Tokenizer | None
) -> tuple[dict[str, float], dict[str, str]]:
    """Return sacrebleu's scores, from 0 to 100, and the signature of each.

    torchmetrics' own BLEU and chrF are slower, and differ from sacrebleu's in their defaults.
    """
    tokenizer = tokenizer or _usual_tokenizer(lang)
    metrics = {
        "bleu": BLEU(tokenize=tokenizer, force=True),
        "bleu_lc": BLEU(tokenize=tokenizer, force=True, lowercase=True),
        "chrf": CHRF(),
    }
    scores = {
        name: metric.corpus_score(hypotheses, [references]).score
        for name, metric in metrics.items()
    }
    return scores, {name: str(metric.get_signature()) for name, metric in metrics.items()}


def round_trip_scores(
    sources: Sequence[str],
    middles: Sequence[str],
    returns: Sequence[str],
    lang: str,
    tokenizer: Tokenizer | None,
) -> dict[str, float]:
    """Score lines that were translated into another language and back.

    A model that copies its input would get a perfect BLEU. So `round_trip` is the lowercased BLEU
    in which a word that also stands in the middle translation counts as wrong. `copied` is the
    share of the sources' words that stand there.
    """
    split = BLEU(tokenize=tokenizer or _usual_tokenizer(lang)).tokenizer
    references, hypotheses, words, copied = [], [], 0, 0
    for lines in zip(sources, middles, returns, strict=True):
        source, middle, back = (split(normalise(line).lower()).split() for line in lines)
        carried = set(filter(_is_word, middle))
        references.append(" ".join(source))
        hypotheses.append(" ".join(_WRONG if token in carried else token for token in back))
        words += sum(map(_is_word, source))
        copied += sum(token in carried for token in source)
    bleu = BLEU(tokenize="none", force=True).corpus_score(hypotheses, [references])
    return {"round_trip": bleu.score, "copied": copied / max(1, words)}


def _usual_tokenizer(lang: str) -> Tokenizer:
    return _UNSPACED.get(lang.replace("_", "-").split("-")[0].lower(), "13a")


def _is_word(token: str) -> bool:
    return any(map(str.isalpha, token))
