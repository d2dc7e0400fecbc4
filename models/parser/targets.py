"""What the losses aim at, where the annotation may give one answer, several, or none."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.parser.tagset import Tagset
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.parser.batches import Derivations, starts_of
from leyden.tasks.parser.transitions import SHIFT, ArcStandard, Array

log = logging.getLogger(__name__)
UNKNOWN = -100  # the target that torch's losses leave out
_WORDS_REPLAYED = 50_000


class Targets:
    """Each example's gold class, or the set of classes that its annotation allows.

    Args:
        ids: A class; the number of classes plus that of a set; or UNKNOWN.
        classes: How many there are.
        sets: The classes in each set.
    """

    def __init__(
        self, ids: Array, classes: int, sets: Sequence[Sequence[int]], device: torch.device
    ) -> None:
        self.ids = ids.astype(np.int64)
        self._firsts = np.array([*range(classes), *(each[0] for each in sets)])
        members = torch.zeros(classes, len(sets))
        for number, each in enumerate(sets):
            members[list(each), number] = 1
        self._members = members.to(device) if (ids >= classes).any() else None

    def first(self) -> Array:
        """Return the first class that each example allows."""
        return self._firsts[np.maximum(self.ids, 0)]

    def cross_entropy(self, scores: Tensor, gold: Tensor) -> Tensor:
        """Return the sum over some examples. A set's probability is the sum of its classes'."""
        log_probs = scores.float().log_softmax(1)  # [examples, classes]
        if self._members is not None:
            sums = (log_probs.exp() @ self._members).float()  # [examples, sets]
            log_probs = torch.cat([log_probs, sums.clamp(min=1e-30).log()], 1)
        return F.nll_loss(log_probs, gold, reduction="sum")


def tag_targets(analyses: Sequence[str], tagset: Tagset, device: torch.device) -> Targets:
    """An analysis allows the tags that agree with it, or if a checkpoint has none, its UPOS's."""
    ids: dict[str, int] = {}
    sets: dict[tuple[int, ...], int] = {}
    new = unknown = 0
    for analysis, count in Counter(analyses).items():
        if not (allowed := tagset.agreeing(analysis)):
            allowed = tagset.agreeing(analysis.partition("\t")[0] + "\t\t")
            new, unknown = new + count, unknown + count * (len(allowed) in (0, len(tagset)))
        if len(allowed) in (0, len(tagset)):
            ids[analysis] = UNKNOWN
        elif len(allowed) == 1:
            ids[analysis] = allowed[0]
        else:
            ids[analysis] = len(tagset) + sets.setdefault(tuple(allowed), len(sets))
    if new:
        log.warning(
            "%s of %s words have a tag that the model lacks. They train only their UPOS, but for "
            "%s whose UPOS it lacks too.",
            *(f"{x:,}" for x in (new, len(analyses), unknown)),
        )
    return Targets(np.array([ids[each] for each in analyses]), len(tagset), list(sets), device)


def action_targets(gold: Derivations, system: ArcStandard, device: torch.device) -> Targets:
    """An arc with no label allows any that is legal. A placeholder head decides no action."""
    of_words, of_root = np.flatnonzero(system.of_words), np.flatnonzero(system.of_root)
    sets = [x.tolist() for x in (1 + 2 * of_words, 2 + 2 * of_words, 2 + 2 * of_root)]
    any_left, any_right, any_root = system.actions + np.arange(3)
    first_words, first_states = starts_of(gold.lengths), starts_of(gold.steps)
    has_label = gold.has_label if len(system.of_root) > 1 else gold.has_head

    ids = gold.actions.astype(np.int64)
    partial = np.flatnonzero(~np.logical_and.reduceat(has_label, first_words))
    for batch in batches_by_length(gold.lengths[partial].tolist(), _WORDS_REPLAYED):
        sentences = partial[batch]
        states, numbers = system.start(gold.lengths[sentences]), first_states[sentences]
        while len(states):
            actions, s0, s1 = gold.actions[numbers], states.stacked(0), states.stacked(1)
            top, second = (first_words[sentences] + np.maximum(x, 1) - 1 for x in (s0, s1))
            is_arc, is_left = (actions != SHIFT) & (actions != system.swap), actions % 2 == 1
            dependent = np.where(is_left, second, top)
            any_label = np.where(is_left, any_left, np.where(s1 > 0, any_right, any_root))
            targets = np.where(is_arc & ~has_label[dependent], any_label, actions)
            # Passing over an arc is known to be right only if neither word could be its dependent.
            doubtful = (s1 > 0) & ~(gold.has_head[top] & gold.has_head[second])
            unknown = np.where(is_arc, ~gold.has_head[dependent], doubtful)
            # Nor is it known when s0 may leave, if the next phrase could depend on it.
            b0 = states.unread(0)
            unknown |= (gold.heads[top] == s1) & _starts_headless(gold, first_words[sentences], b0)
            ids[numbers] = np.where(unknown, UNKNOWN, targets)
            system.apply(states, actions)
            rest = np.flatnonzero(~states.done)
            states, numbers, sentences = states.take(rest), numbers[rest] + 1, sentences[rest]
    return Targets(ids, system.actions, sets, device)


def _starts_headless(gold: Derivations, first_words: Array, b0: Array) -> Array:
    """Return whether the largest unread phrase that starts at each b0 has no annotated head."""
    places = first_words + np.maximum(b0, 1) - 1
    while (rises := (b0 > 0) & gold.has_head[places] & (gold.heads[places] > b0)).any():
        places = np.where(rises, first_words + gold.heads[places] - 1, places)
    return np.asarray((b0 > 0) & ~gold.has_head[places])
