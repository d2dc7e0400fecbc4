"""Greedy and beam decoding, of many sentences at once and of any length."""

from typing import NamedTuple

import numpy as np
import torch

from leyden.errors import LeydenError
from leyden.models.parser.scorer import PrecomputedScorer
from leyden.tasks.parser.batches import starts_of
from leyden.tasks.parser.transitions import (
    ArcStandard,
    Array,
    ParserStates,
    States,
    TransitionSystem,
)


class Path(NamedTuple):
    """A finished state: each word's label and head, and the sum of its actions' scores."""

    labels: Array
    heads: Array
    score: float


class Beams:
    """The same number of paths for each sentence that is still being searched.

    Attributes:
        sentences: Those sentences' numbers.
        totals: `[sentences, width]` scores; minus infinity where there is no path.
        states: A row for each entry of `totals`.
        arc_scores: `[words, heads]`: what each arc adds to a path, beside its action's score.
    """

    def __init__(
        self, scorer: PrecomputedScorer, system: TransitionSystem, width: int, normalise: bool
    ) -> None:
        self.scorer, self.system, self.width, self.normalise = scorer, system, width, normalise
        lengths = scorer.words.lengths
        self._first_words = starts_of(lengths)
        self.sentences = np.arange(len(lengths))
        self.states = system.start(np.repeat(lengths, width))
        self.totals = np.full((len(lengths), width), -np.inf)
        self.totals[:, 0] = 0
        self.arc_scores: Array | None = None

    @property
    def live(self) -> Array:
        """Whether each path has actions left to take."""
        return (self.totals > -np.inf) & ~self.states.done.reshape(self.totals.shape)

    @property
    def unfinished(self) -> Array:
        """Whether each sentence has such a path."""
        return np.asarray(self.live.any(1))

    @torch.no_grad()
    def extensions(self) -> tuple[Array, Array, Array]:
        """Score every legal way on. A finished path goes on unchanged, under action 0.

        Returns:
            `[sentences, width * actions]` totals, the live rows, and their features.
        """
        live, features = np.flatnonzero(self.live), self.scorer.features
        states = self.states if len(live) == len(self.states) else self.states.take(live)
        first_words = self._first_words[self.sentences[live // self.width]]
        rows = features.renumbered(features.rows(states), first_words)
        scores = self.scorer(self.scorer.words.tensor(rows)).float()
        steps = (scores.log_softmax(1) if self.normalise else scores).cpu().numpy()
        if self.arc_scores is not None:
            assert isinstance(states, ParserStates) and isinstance(self.system, ArcStandard)
            _add_arc_scores(steps, self.arc_scores, states, self.system, first_words)
        totals = self.totals.ravel()
        # Scores that are not numbers must still lead somewhere, for the guards to report them.
        steps = np.nan_to_num(steps) if not np.isfinite(steps).all() else steps
        extended = np.where(self.system.legal(states), totals[live, None] + steps, -np.inf)
        if len(live) < len(totals):
            extended, of_live = np.full((len(totals), self.system.actions), -np.inf), extended
            extended[:, 0] = totals
            extended[live] = of_live
        return extended.reshape(len(self.sentences), -1), live, rows

    def best(self, extended: Array) -> tuple[Array, Array]:
        """Return the totals and the places of each sentence's best extensions, best first."""
        if self.width == 1:
            places = extended.argmax(1)[:, None]  # a tie goes to the lowest action
            return np.take_along_axis(extended, places, 1), places
        totals, chosen = torch.from_numpy(extended).topk(self.width)
        return totals.numpy(), chosen.numpy()

    def advance(self, totals: Array, places: Array) -> None:
        """Replace the paths by some of their extensions."""
        parents, actions = np.divmod(places, self.system.actions)
        if self.width > 1:
            rows = parents + self.width * np.arange(len(places))[:, None]
            self.states = self.states.take(rows.ravel())
        self.totals = totals
        self.system.apply(self.states, actions.ravel(), np.flatnonzero(self.live))

    def keep(self, wanted: Array) -> None:
        """Go on with only the sentences that are marked."""
        self.states = self.states.take(np.flatnonzero(np.repeat(wanted, self.width)))
        self.sentences, self.totals = self.sentences[wanted], self.totals[wanted]


def decode(
    scorer: PrecomputedScorer,
    system: TransitionSystem,
    width: int,
    normalise: bool = True,
    arc_scores: Array | None = None,
) -> list[list[Path]]:
    """Return each sentence's finished paths, best first. A width of 1 is greedy.

    Args:
        normalise: Add up log-probabilities, not raw scores.
        arc_scores: As in `Beams`.
    """
    beams = Beams(scorer, system, width, normalise)
    beams.arc_scores = arc_scores
    found: list[list[Path]] = [[] for _ in beams.sentences]
    while len(beams.sentences):
        beams.advance(*beams.best(beams.extensions()[0]))
        if not (unfinished := beams.unfinished).all():
            for row in np.flatnonzero(~unfinished).tolist():
                totals = enumerate(beams.totals[row].tolist(), row * width)
                paths = [_path(beams.states, at, total) for at, total in totals if total > -np.inf]
                found[beams.sentences[row]] = paths
            beams.keep(unfinished)
    _require_finite(scorer)
    return found


@torch.no_grad()
def greedy(
    scorer: PrecomputedScorer, system: ArcStandard, arc_scores: Array | None = None
) -> tuple[Array, Array]:
    """Return the labels and heads, end to end, of `decode` at width 1, with no sums to keep."""
    lengths, features = scorer.words.lengths, scorer.features
    states, sentences, first_words = (
        system.start(lengths),
        np.arange(len(lengths)),
        starts_of(lengths),
    )
    labels, heads = np.empty_like(states.labels), np.empty_like(states.heads)
    while len(states):
        rows = features.renumbered(features.rows(states), first_words)
        scores = scorer(scorer.words.tensor(rows)).float().cpu().numpy()
        if arc_scores is not None:
            _add_arc_scores(scores, arc_scores, states, system, first_words)
        scores = scores if np.isfinite(scores).all() else np.nan_to_num(scores)
        system.apply(states, np.where(system.legal(states), scores, -np.inf).argmax(1))
        if (done := states.done).any():
            labels[sentences[done]], heads[sentences[done]] = (
                states.labels[done],
                states.heads[done],
            )
            rest = np.flatnonzero(~done)
            states, sentences, first_words = states.take(rest), sentences[rest], first_words[rest]
    _require_finite(scorer)
    places = np.arange(labels.shape[1])
    is_word = (places > 0) & (places <= lengths[:, None])
    return labels[is_word], heads[is_word]


def _add_arc_scores(
    scores: Array, arc_scores: Array, states: ParserStates, system: ArcStandard, first_words: Array
) -> None:
    top, second = (np.maximum(states.stacked(depth), 0) for depth in (0, 1))
    for first, (dependent, head) in enumerate([(second, top), (top, second)], 1):
        gains = arc_scores[first_words + dependent - 1, head]
        scores[:, first : system.swap : 2] += np.where(dependent, gains, 0)[:, None]


def _require_finite(scorer: PrecomputedScorer) -> None:
    if not all(each.isfinite().all() for each in scorer.scorer.output.parameters()):
        raise LeydenError("The model's weights are not finite: its training diverged.")


def _path(states: States, row: int, score: float) -> Path:
    words = slice(1, states.lengths[row] + 1)
    heads = states.heads[row, words] if isinstance(states, ParserStates) else states.lengths[:0]
    return Path(states.labels[row, words].copy(), heads.copy(), score)
