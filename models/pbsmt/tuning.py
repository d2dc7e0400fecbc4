"""Choosing the features' weights by the BLEU of the decoder's own output."""

from collections.abc import Callable

import numpy as np

from leyden.models.pbsmt.scoring import Weights
from leyden.models.pbsmt.sentences import MAX_PHRASE, Sentences

# How far each weight is moved in the first round.
_STEPS = Weights(0.2, 0.2, 0.2, 0.2, 0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1, 0.12)
_ROUNDS = (1.0, 0.5)
_MOST_STEPS = 4
_LEAST_GAIN = 0.02  # of BLEU; less is noise


def tuned(score: Callable[[Weights], float]) -> Weights:
    """Move one weight at a time, for as long as that helps."""
    best, highest = Weights(), score(Weights())
    for scale in _ROUNDS:
        for name, step in _STEPS._asdict().items():
            start = best
            for sign in (1, -1):
                for _ in range(_MOST_STEPS if best is start else 0):
                    tried = best._replace(**{name: getattr(best, name) + sign * scale * step})
                    if (found := score(tried)) < highest + _LEAST_GAIN:
                        break
                    best, highest = tried, found
    return best


def bleu(outputs: Sentences, references: Sentences) -> float:
    """Return BLEU over word ids, with one added to each count so that it is never 0."""
    precisions = []
    for size in range(1, MAX_PHRASE + 1):
        grams = []
        for side in (outputs, references):
            at = np.flatnonzero(side.remaining >= size)
            grams.append(side.phrases(at, size) * 1_000_003 + side.owners[at])  # a hash of both
        (ours, times), (theirs, allowed) = (np.unique(x, return_counts=True) for x in grams)
        _, here, there = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
        precisions.append((np.minimum(times[here], allowed[there]).sum() + 1) / (times.sum() + 1))
    brevity = min(0, 1 - len(references.words) / max(1, len(outputs.words)))
    return float(100 * np.exp(brevity + np.log(precisions).mean()))
