"""The beam search of global training, with early updates (Andor et al. 2016).

`DependencyParser.global_loss` is the loss. The search runs without gradients, and keeps its paths
as a tree of back-pointers. Only the states on the paths that the loss compares are then scored
again, with gradients.
"""

from typing import NamedTuple

import numpy as np

from leyden.models.parser.scorer import PrecomputedScorer
from leyden.models.parser.search import Beams
from leyden.tasks.parser.batches import starts_of
from leyden.tasks.parser.transitions import Array, TransitionSystem

GOLD = -1  # the gold path is last in its beam
_START, _ABSENT = 0, -1


class BeamPaths(NamedTuple):
    """The paths that a beam held at each update. A node is one action, taken in one state.

    Attributes:
        nodes: `[updates, beam_size + 1, steps]`: each path's nodes. Node 0 is padding. It also
            replaces the nodes that all of a beam's paths share, whose scores cancel in the loss.
        present: `[updates, beam_size + 1]`: whether the beam has a path in that place.
        states: Each node's row of `rows`.
        actions: Each node's action.
        rows: The features of those states.
    """

    nodes: Array
    present: Array
    states: Array
    actions: Array
    rows: Array


def beam_search(
    scorer: PrecomputedScorer,
    system: TransitionSystem,
    gold_actions: Array,
    gold_lengths: Array,
    beam_size: int,
    max_steps: int | None,
    has_gold_path: Array | None = None,
) -> BeamPaths:
    """Search each sentence to its end, and return the beam's paths at every update.

    An update is due when the gold path falls out of the beam (an early update), when all paths
    have finished, or after `max_steps` actions. The beam then restarts from the gold state.

    Args:
        gold_actions: The sentences' gold actions, end to end.
        gold_lengths: How many each has.
        has_gold_path: Which sentences are wholly annotated, and so give updates; by default all.
    """
    beams = Beams(scorer, system, beam_size, normalise=False)
    only_gold = np.r_[[-np.inf] * (beam_size - 1), 0]
    beams.totals[:] = only_gold
    tree = _SearchTree(len(gold_lengths), beam_size, system.actions)
    first, padded = starts_of(gold_lengths), np.append(gold_actions, 0)
    kept = np.r_[: beam_size - 1, beam_size]  # the best rivals, and the gold path
    step, since_restart = 0, np.zeros_like(gold_lengths)
    while len(sentences := beams.sentences):
        # A gold path that has ended, while a rival has not, reads the padding at index -1.
        gold = padded[np.where(step < gold_lengths[sentences], first[sentences] + step, -1)]
        # The score of each path after each action; the unfinished paths, and their features.
        extended, live, rows = beams.extensions()
        # A place is `path * actions + action`, and so says which path took which action.
        totals, places, gold_fell_out = _best_and_gold(beams, extended, gold)
        tips = tree.extend(totals > -np.inf, places, live, rows)
        beams.advance(totals[:, kept], places[:, kept])
        step, since_restart = step + 1, since_restart + 1

        update = gold_fell_out | ~beams.unfinished | (since_restart == max_steps)
        counted = update if has_gold_path is None else update & has_gold_path[sentences]
        tree.ends.append(tips[counted])
        beams.totals[update], tips[update], since_restart[update] = only_gold, _START, 0

        tree.tips = tips[:, kept]
        if not (unfinished := beams.unfinished).all():
            beams.keep(unfinished)
            tree.tips, since_restart = tree.tips[unfinished], since_restart[unfinished]
    return tree.paths()


def _best_and_gold(beams: Beams, extended: Array, gold: Array) -> tuple[Array, Array, Array]:
    """Choose among a beam's extensions. The gold path loses ties.

    Returns:
        The totals and the places, `[sentences, beam_size + 1]`, of the best rivals and then of
        the gold path; and whether the gold path is outside the best `beam_size`.
    """
    each = np.arange(len(extended))
    gold_place = (beams.width - 1) * beams.system.actions + gold
    gold_total = extended[each, gold_place]
    extended[each, gold_place] = -np.inf
    totals, places = beams.best(extended)
    fell_out = gold_total <= totals[:, -1]
    totals, places = np.c_[totals, gold_total], np.c_[places, gold_place]
    totals[~fell_out, -2] = -np.inf  # the last rival gives its place to the gold path
    return totals, places, fell_out


class _SearchTree:
    """Back-pointers from every action that a search took. Beams start and restart at node 0.

    Attributes:
        tips: `[sentences, beam_size]`: the last node of each path that is in a beam now.
        ends: For each step, the last nodes of the beams that were due for an update.
    """

    def __init__(self, sentences: int, beam_size: int, actions: int) -> None:
        self.tips = np.full((sentences, beam_size), _START)
        self.ends: list[Array] = []
        zero = np.zeros(1, dtype=np.int64)
        self._nodes = [(zero, zero, zero)]  # their parents, states and actions
        self._rows: list[Array] = []
        self._actions, self._node_count, self._state_count = actions, 1, 0

    def extend(self, present: Array, places: Array, live: Array, rows: Array) -> Array:
        """Add a node for each extension that took an action, and return every one's last node."""
        state_of = np.full(self.tips.size, _ABSENT)
        state_of[live] = self._state_count + np.arange(len(live))
        slots, actions = np.divmod(places, self._actions)
        extended = slots + self.tips.shape[1] * np.arange(len(places))[:, None]
        parents, states = self.tips.ravel()[extended], state_of[extended]
        moved = present & (states != _ABSENT)  # a finished path stays where it is
        self._nodes.append((parents[moved], states[moved], actions[moved]))
        self._rows.append(rows)
        tips = np.where(present, parents, _ABSENT)
        tips[moved] = self._node_count + np.arange(moved.sum())
        self._node_count += moved.sum()
        self._state_count += len(live)
        return tips

    def paths(self) -> BeamPaths:
        """Follow the back-pointers from `ends`, and keep only the nodes and states on the way."""
        parents, states, actions = map(np.concatenate, zip(*self._nodes, strict=True))
        ends = np.concatenate(self.ends)
        present = ends != _ABSENT
        trail = [np.where(present, ends, _START)]
        while trail[-1].any():
            trail.append(parents[trail[-1]])
        nodes = np.stack(trail, 2)
        nodes[_shared_by_beam(nodes, present, len(parents))] = _START  # that is most of them
        used, nodes = np.unique(nodes, return_inverse=True)  # node 0 is among them, and is first
        scored, states = np.unique(states[used], return_inverse=True)
        return BeamPaths(nodes, present, states, actions[used], np.concatenate(self._rows)[scored])


def _shared_by_beam(nodes: Array, present: Array, node_count: int) -> Array:
    """Mark the nodes that lie on every path of their beam."""
    keys = np.arange(len(nodes))[:, None, None] * node_count + nodes
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(counts[inverse] == present.sum(1)[:, None, None])
