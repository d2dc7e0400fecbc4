from collections import Counter
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from leyden.models.kg.graph import Graph
from leyden.models.kg.negatives import Negatives
from leyden.models.kg.neighbourhoods import NeighbourSampler, NeighbourSettings
from leyden.models.kg.sampling import draw, random_keys
from tests.models.kg import graphs
from tests.models.kg.graphs import ENTITIES, FACTS, RELATIONS, directed, listed, queries

limits = st.none() | st.integers(0, 30)
hiding = st.sampled_from(["edge", "pair"])


def graph_of(facts):
    return Graph(torch.tensor(sorted(facts), dtype=torch.int32), ENTITIES, RELATIONS)


def drawn(facts, kind, training=True, asked=None, **settings):
    sampler = NeighbourSampler(
        graph_of(facts), kind, NeighbourSettings(**settings), False, training
    )
    return listed(sampler.sample(*queries(asked or directed(facts)))[0])


def visible(facts, query, hide):
    source, relation, target = query
    edges = set(directed(facts)) - {query, (target, relation ^ 1, source)}
    return {edge for edge in edges if hide == "edge" or {edge[0], edge[2]} != {source, target}}


def assert_sample(found, allowed, limit):
    assert len(set(found)) == len(found) == min(len(allowed), 99 if limit is None else limit)
    assert set(found) <= allowed


@given(graphs.facts, limits, hiding)
def test_edges_are_all_but_the_predicted_one_and_its_inverse(facts, limit, hide):
    found = drawn(facts, "edge", train=limit, hide=hide)
    for query, edges in zip(directed(facts), found, strict=True):
        allowed = {((r, t),) for s, r, t in visible(facts, query, hide) if s == query[0]}
        assert_sample(edges, allowed, limit)


@given(graphs.facts, limits, hiding)
def test_an_entity_is_hidden_unless_another_edge_leads_to_it(facts, limit, hide):
    found = drawn(facts, "entity", train=limit, hide=hide)
    for query, linked in zip(directed(facts), found, strict=True):
        allowed = {t for s, _, t in visible(facts, query, hide) if s == query[0]}
        assert_sample([hops[0][1] for hops in linked], allowed, limit)


@given(graphs.facts, limits, hiding, st.integers(1, 3), st.booleans())
def test_no_hop_of_a_path_is_the_predicted_edge_or_its_inverse(
    facts, limit, hide, length, training
):
    settings = {"train": limit, "evaluation": limit, "hide": hide, "path_length": length}
    found = drawn(facts, "path", training, **settings)
    for query, paths in zip(directed(facts), found, strict=True):
        allowed = visible(facts, query, hide if training else "edge")
        assert len(set(paths)) == len(paths)
        assert limit is None or len(paths) <= limit
        for path in paths:
            stops = [query[0], *(entity for _, entity in path)]
            assert 1 <= len(path) <= length
            assert len(set(stops)) == len(stops)
            assert all((s, r, t) in allowed for (s, t), (r, _) in zip(pairwise(stops), path))  # noqa: B905


@given(graphs.facts, st.integers(1, 3))
def test_unlimited_paths_are_every_longest_one_dead_ends_too(facts, length):
    def walk(edges, stops, path):
        onward = [(r, t) for s, r, t in edges if s == stops[-1] and t not in stops]
        if len(path) == length or not onward:
            return {path} - {()}
        return set().union(*(walk(edges, [*stops, t], (*path, (r, t))) for r, t in onward))

    found = drawn(facts, "path", train=None, path_length=length, path_stop=0)
    for query, paths in zip(directed(facts), found, strict=True):
        assert set(paths) == walk(visible(facts, query, "edge"), [query[0]], ())


def test_paths_stop_at_the_given_rate():
    torch.manual_seed(0)
    found = drawn([(0, 0, 1), (1, 0, 2)], "path", asked=[(0, 2, 6)] * 4000, path_stop=0.3)
    assert sum(len(path) == 1 for (path,) in found) / 4000 == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("kind", ["edge", "entity", "path"])
def test_only_training_draws_afresh(kind):
    asked, settings = [(0, 4, 6)] * 30, {"train": 2, "evaluation": 2}
    assert len(set(map(tuple, drawn(FACTS, kind, True, asked, **settings)))) > 1
    assert len(set(map(tuple, drawn(FACTS, kind, False, asked, **settings)))) == 1


@pytest.mark.parametrize(("size", "limit"), [(7, 3), (5, 4), (10, 1)])
def test_every_neighbour_is_equally_likely(size, limit):
    torch.manual_seed(0)
    sizes = torch.full((20_000,), size)
    shares = torch.bincount(draw(sizes, limit, random_keys(sizes))[1]) / len(sizes)
    assert shares.tolist() == pytest.approx([limit / size] * size, abs=0.015)


def test_mentions_go_both_ways_and_are_never_hidden_but_sentences_only_forwards():
    asked = queries([(0, 0, 3)])
    for text, backward in (("words", [((3, 2),)]), ("sentences", [])):
        mentions = graphs.model(text=text).neighbour_sampler(training=True).sample(*asked)[1]
        assert sorted(listed(mentions)[0]) == [((0, 3),), ((2, 4),), *backward]


@given(graphs.facts, st.integers(1, 9))
def test_a_querys_own_negatives_are_distinct_and_never_answers(facts, count):
    edges = directed(facts)
    sample, real = Negatives("own", count).own(graph_of(facts), *queries(edges)[:2])
    for (source, relation, _), row, kept in zip(edges, sample, real, strict=True):
        allowed = {t for t in range(ENTITIES) if (source, relation, t) not in edges}
        assert_sample(row[kept].tolist(), allowed, count)


@pytest.mark.parametrize("by_degree", [0, 0.5, 1])
def test_shared_negatives_come_as_often_as_their_correction_says(by_degree):
    torch.manual_seed(0)
    sample, log_expected = Negatives(count=100_000, by_degree=by_degree).shared(graph_of(FACTS))
    expected = dict(zip(sample.tolist(), log_expected.exp().tolist(), strict=True))
    assert Counter(sample.tolist()) == pytest.approx(expected, rel=0.04)
    assert (6 in expected) == (by_degree < 1)
