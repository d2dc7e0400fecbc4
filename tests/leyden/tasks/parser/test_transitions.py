from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.tasks.parser import oracle, trees
from leyden.tasks.parser.transitions import ArcStandard
from tests.models.parser.parsers import PlainState, any_tree, is_tree

LABELS = 3  # label 0 is the root's


def system(swaps):
    of_root = np.arange(LABELS) == 0
    return ArcStandard(of_root, ~of_root, swaps)


def labels_of(heads):
    return [1 + word % 2 if head else 0 for word, head in enumerate(heads)]


def crosses(heads):
    arcs = [sorted(arc) for arc in enumerate(heads, 1)]
    return any(a < c < b < d or c < a < d < b for (a, b), (c, d) in combinations(arcs, 2))


@given(st.lists(any_tree(), min_size=1, max_size=6))
def test_the_swap_oracle_rebuilds_any_tree_by_legal_actions(forest):
    transitions = system(swaps=True)
    derived = oracle.derive(transitions, forest, list(map(labels_of, forest)))
    for heads, actions in zip(forest, derived, strict=True):
        plain, states = PlainState(len(heads), LABELS), transitions.start([len(heads)])
        for action in actions:
            assert transitions.legal(states)[0, action]
            transitions.apply(states, np.array([action]))
            plain.apply(action)
        assert (plain.stack, plain.buffer) == ([0], [])
        assert plain.arcs == dict(enumerate(zip(heads, labels_of(heads), strict=True), 1))
        swaps = list(actions).count(transitions.swap)
        assert len(actions) == 2 * (len(heads) + swaps)
        assert (swaps > 0) == crosses(heads) == (not trees.is_projective(heads))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.booleans(), st.integers(0, 2**32))
def test_any_legal_actions_give_a_tree(lengths, swaps, seed):
    transitions, random = system(swaps), np.random.default_rng(seed)
    states, plain = transitions.start(lengths), [PlainState(n, LABELS) for n in lengths]
    eager = np.where(np.arange(transitions.actions) == transitions.swap, 4, 1)
    while not states.done.all():
        legal = transitions.legal(states)
        assert (legal.any(1) != states.done).all()
        actions = (legal * random.random(legal.shape) * eager).argmax(1)
        for row in np.flatnonzero(~states.done):
            plain[row].apply(actions[row])
        transitions.apply(states, actions)
    for row, (length, each) in enumerate(zip(lengths, plain, strict=True)):
        heads, labels = (list(x[row, 1 : length + 1]) for x in (states.heads, states.labels))
        assert is_tree(heads)
        assert each.arcs == dict(enumerate(zip(heads, labels, strict=True), 1))
        assert [label == 0 for label in labels] == [head == 0 for head in heads]
        assert swaps or (len(each.actions) == 2 * length and not crosses(heads))


def test_actions_have_syntaxnets_numbers():
    # "the dog barks loudly": shift, shift, left 1, shift, left 2, shift, right 1, right 0
    (actions,) = oracle.derive(system(False), [[2, 3, 0, 3]], [[1, 2, 0, 1]])
    assert list(actions) == [0, 0, 3, 0, 5, 0, 4, 2]
    assert (system(False).actions, system(True).actions) == (7, 8)


def test_swaps_wait_until_a_phrase_is_whole():
    # "A hearing is scheduled on the issue today", which takes six swaps if they come early.
    heads = [2, 3, 0, 3, 2, 7, 5, 4]
    (actions,) = oracle.derive(system(True), [heads], [labels_of(heads)])
    assert list(actions).count(system(True).swap) == 2


def test_a_crossing_tree_needs_the_swap():
    with pytest.raises(ValueError, match="swap"):
        oracle.derive(system(False), [[3, 0, 2]], [[1, 0, 1]])


@given(any_tree())
def test_lifting_gives_a_projective_tree_of_ancestors(heads):
    lifted = trees.lifted(heads)
    assert is_tree(lifted)
    assert not crosses(lifted)
    assert crosses(heads) or lifted == heads
    for head, new in zip(heads, lifted, strict=True):
        while head != new:
            assert head
            head = heads[head - 1]


def test_the_deepest_crossing_word_is_lifted_first():
    assert trees.lifted([2, 3, 0, 3, 2, 7, 5, 4]) == [2, 3, 0, 3, 3, 7, 5, 3]


@pytest.mark.parametrize(
    ("heads", "fault"),
    [
        ([0, 1], None),
        ([0, 0], "several roots"),
        ([0, 3, 2], "a cycle"),
        ([1], "a cycle"),
        ([0, 3], "a head past its last word"),
        ([0, -1], None),
        ([-1, 3, 2], "a cycle"),
    ],
)
def test_faults_are_named(heads, fault):
    assert trees.fault(heads) == fault
