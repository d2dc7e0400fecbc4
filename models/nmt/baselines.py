"""What a translator must beat: a copy of its input, and fluent text that ignores its input."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from leyden.models.nmt.scores import Score, Tokenizer, corpus_scores
from leyden.protocols import Comparison

_BLEU_ORDER = 4


@lru_cache(maxsize=32)  # each validation of a run scores the same lines
def copying(
    sources: tuple[str, ...], references: tuple[str, ...], tokenizer: Tokenizer
) -> dict[str, Score]:
    """Return the scores of answering with the source."""
    return corpus_scores(sources, references, tokenizer)


def against_copying(
    scores: Mapping[str, Score], copied: Mapping[str, Score], way: str
) -> list[Comparison]:
    """Compare the headline scores with a copy's."""
    names = [name for name in ("bleu", "chrf", "round_trip") if name in copied]
    if "bleu" in names and not (copied["bleu"].counts[:, 1] >= _BLEU_ORDER).any():
        names.remove("bleu")  # with no reference of four words, as in a glossary, it is always 0
    return [
        _comparison(f"{name}/{way}", "copying the source", scores[name], copied[name])
        for name in names
    ]


def against_other_lines(
    chrf: Score, outputs: Sequence[str], references: Sequence[str], way: str
) -> Comparison:
    """Compare chrF with that of the same outputs against other lines' references.

    A model that was trained on misaligned pairs writes fluent, unrelated sentences. They beat a
    copy, but match one reference no better than another. The other reference is the next in
    length, so that getting the length right is no lead.
    """
    by_length = sorted(dict.fromkeys(references), key=len)
    other = dict(zip(by_length, [*by_length[1:], by_length[-2:][0]], strict=True))
    chance = Score.of(chrf.metric, outputs, [other[line] for line in references])
    answer = "chance, which is its outputs scored against other lines' references"
    return _comparison(f"chrf/{way}", answer, chrf, chance)


def _comparison(metric: str, answer: str, score: Score, baseline: Score) -> Comparison:
    return Comparison(metric, answer, score.value, baseline.value, score.standard_error(baseline))
