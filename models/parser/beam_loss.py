"""The globally normalised loss with early updates (Andor et al. 2016).

The search runs without gradients, and notes its paths as a tree of nodes. Only the states on the
paths that a loss compares are then scored again, with gradients.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.parser.scorer import Prepared
from leyden.models.parser.search import Beams
from leyden.tasks.parser.batches import starts_of
from leyden.tasks.parser.transitions import Array, System

_START, _ABSENT = 0, -1


class Contests(NamedTuple):
    """Where beams stopped. A node is one action, taken in one state.

    Attributes:
        ends: `[contests, width + 1]`: each path's last node, or -1. The gold path comes last.
        parents: Each node's forerunner. Node 0 is where every beam starts or restarts.
        states: Each node's row of `rows`.
        actions: Each node's action.
        rows: The features of every state that was scored.
    """

    ends: Array
    parents: Array
    states: Array
    actions: Array
    rows: Array


def contests(
    scorer: Prepared, system: System, gold: Array, steps: Array, width: int, cap: int | None
) -> Contests:
    """Search each sentence to its end, restarting from the gold state wherever a beam stops.

    A beam stops when the gold path, which loses ties, would leave it; when all of its paths have
    finished; or after `cap` steps. The gold path is kept in each beam's last place.

    Args:
        gold: The sentences' gold actions, end to end.
        steps: How many each has.
    """
    beams = Beams(scorer, system, width, normalise=False)
    beams.totals = beams.totals[:, ::-1].copy()
    nodes, ages = np.full(beams.totals.shape, _START), np.zeros_like(steps)
    first, padded = starts_of(steps), np.append(gold, 0)
    nothing = np.zeros(1, dtype=np.int64)
    ends, tree, seen = [], [(nothing, nothing, nothing)], []
    node_count, state_count, time = 1, 0, 0
    while len(beams.sentences):
        extended, live, rows = beams.extensions()
        each, numbers = np.arange(len(extended)), beams.sentences
        action = padded[np.where(time < steps[numbers], first[numbers] + time, -1)]
        gold_place = (width - 1) * system.actions + action
        gold_total = extended[each, gold_place]
        extended[each, gold_place] = -np.inf
        totals, places = beams.best(extended)
        fell = gold_total <= totals[:, -1]
        totals, places = np.c_[totals, gold_total], np.c_[places, gold_place]
        totals[~fell, -2] = -np.inf  # it gives its place to the gold path

        state_of = np.full(nodes.size, _ABSENT)
        state_of[live] = state_count + np.arange(len(live))
        slots, actions = np.divmod(places, system.actions)
        old = slots + width * each[:, None]
        moved = (totals > -np.inf) & (state_of[old] != _ABSENT)
        tree.append((nodes.ravel()[old[moved]], state_of[old[moved]], actions[moved]))
        nodes = np.where(totals > -np.inf, nodes.ravel()[old], _ABSENT)
        nodes[moved] = node_count + np.arange(moved.sum())
        seen.append(rows)
        node_count, state_count = node_count + moved.sum(), state_count + len(live)

        kept = np.r_[: width - 1, width]
        beams.advance(totals[:, kept], places[:, kept])
        time, ages = time + 1, ages + 1
        stopped = fell | ~beams.unfinished | (ages == cap)
        ends.append(nodes[stopped])
        nodes = nodes[:, kept]
        beams.totals[stopped] = np.r_[[-np.inf] * (width - 1), 0]
        nodes[stopped], ages[stopped] = _START, 0
        if not (unfinished := beams.unfinished).all():
            beams.keep(unfinished)
            nodes, ages = nodes[unfinished], ages[unfinished]
    parents, states, actions = map(np.concatenate, zip(*tree, strict=True))
    return Contests(np.concatenate(ends), parents, states, actions, np.concatenate(seen))


def loss(scorer: Prepared, found: Contests) -> Tensor:
    """Return the sum of the gold paths' cross-entropies among the paths of their contests."""
    present = found.ends != _ABSENT
    trail = [np.where(present, found.ends, _START)]
    while trail[-1].any():
        trail.append(found.parents[trail[-1]])
    paths = np.stack(trail, 2)
    # Steps that all of a contest's paths share cancel out, and are most of them.
    contest = np.broadcast_to(np.arange(len(paths))[:, None, None], paths.shape)
    keys = contest * len(found.parents) + paths
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    paths[counts[inverse] == present.sum(1)[:, None, None]] = _START

    used, paths = np.unique(paths, return_inverse=True)  # node 0 is among them, and comes first
    states, rows = np.unique(found.states[used], return_inverse=True)
    tensor = scorer.words.tensor
    scores = scorer(tensor(found.rows[states])).float()
    taken = F.embedding(tensor(rows * scores.size(1) + found.actions[used]), scores.view(-1, 1))
    taken = torch.cat([torch.zeros_like(taken[:1]), taken[1:]])
    totals = F.embedding(tensor(paths), taken).sum((2, 3)).masked_fill(tensor(~present), -torch.inf)
    return -totals.log_softmax(1)[:, -1].sum()
