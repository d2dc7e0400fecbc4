"""The path model against a version that takes one edge at a time, and what it may see."""

import math
from collections import defaultdict

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from leyden.models.kg.paths import loss
from leyden.models.kg.paths.adjacency import Nodes
from tests.models.kg import graphs
from tests.models.kg.graphs import ENTITIES, FACTS, RELATIONS, directed, queries

SIZES = {"dim": 4, "layers": 3, "rank": 2}
asked = st.tuples(
    st.integers(0, ENTITIES - 1), st.integers(0, 2 * RELATIONS - 1), st.integers(0, ENTITIES - 1)
)


def model(triples=FACTS, hide="edge", **paths):
    return graphs.model(triples, method="paths", paths=SIZES | paths, neighbours={"hide": hide})


def brute_force(network, triples, source, relation):
    """Return every entity's score. The graph is all in sight."""
    limits, query, fans = network.settings, network.queries[relation], defaultdict(dict)
    for entity, label, target in sorted(directed(triples)):
        fans[entity].setdefault(label, []).append(target)
    states = {source: query}
    for depth, layer in enumerate(network.layers, 1):
        mixing = torch.cat([query.new_ones(1), layer.mixing(query)])
        received = defaultdict(int)
        for entity, state in states.items():
            kinds = (math.log1p(len(x)) * layer.kinds[r] for r, x in fans[entity].items())
            sent = (state + sum(kinds)) * network.priority(state).sigmoid()
            received[entity] = received[entity] + sent * (mixing @ layer.staying[0])
            for label, targets in fans[entity].items():
                factor = mixing @ layer.relations[label]
                factor = (
                    factor + (label // 2 == relation // 2) * layer.asked[(label ^ relation) % 2]
                )
                for target in targets[: limits.edges]:
                    message = sent * factor / len(targets) ** layer.damping[label]
                    received[target] = received[target] + message
        states = {
            entity: states.get(entity, 0) + layer.norm(layer.linear(total)).relu()
            for entity, total in received.items()
        }
        others = {x: network.priority(h).item() for x, h in states.items() if x != source}
        if depth < limits.layers and len(others) > limits.nodes:
            cut = sorted(others.values())[-limits.nodes - 1]
            states = {x: h for x, h in states.items() if others.get(x, math.inf) > cut + 1e-12}
    scores, profiles, scaled = [], network.profiles, query / limits.dim**0.5
    for entity in range(ENTITIES):
        score = query.new_zeros(())
        for label, targets in fans[entity].items():
            weights = profiles.relations[label] @ scaled
            if label // 2 == relation // 2:
                way = (label ^ relation) % 2
                weights = weights + profiles.asked[way] + profiles.asked_by_query[way] @ scaled
            score = score + weights[0] + weights[1] * math.log(len(targets))
        if (state := states.get(entity)) is not None:
            hidden = (network.hidden(state) + network.hidden_query(query)).relu()
            score = score + (network.priority(state) + network.output(hidden))[0]
        scores.append(score)
    return torch.stack(scores)


def without(triples, source, relation, target, pair):
    own = (target, relation // 2, source) if relation % 2 else (source, relation // 2, target)
    return [x for x in triples if x != own and not (pair and {x[0], x[2]} == {source, target})]


@settings(max_examples=25)
@given(graphs.facts, asked, st.integers(1, 7), st.integers(1, 3), st.booleans())
def test_scores_are_brute_forces_on_the_graph_without_the_hidden_edges(
    triples, query, nodes, edges, pair
):
    """So a query sees nothing of its own edge or that edge's inverse, not even in a count."""
    built, rows = model(triples, nodes=nodes, edges=edges), [query, *directed(triples)[:3]]
    with torch.no_grad():
        found = built.ranker().paths.scores(queries(rows), pair)
        expected = [
            brute_force(built.path_network, without(triples, *x, pair), *x[:2]) for x in rows
        ]
    torch.testing.assert_close(found, torch.stack(expected))


@pytest.mark.parametrize("hide", ["edge", "pair"])
def test_the_losses_and_their_gradients_are_brute_forces(hide):
    built, rows = model(hide=hide, nodes=2), directed(FACTS)
    network, batch, ranking, known = built.path_network, queries(rows), [], []
    for source, relation, target in rows:
        scores = brute_force(
            network, without(FACTS, source, relation, target, hide == "pair"), source, relation
        )
        answers = [t for s, r, t in rows if (s, r) == (source, relation)]
        wrong = [x for x in range(ENTITIES) if x not in answers]
        for answer in answers:
            entropy = -scores[[answer, *wrong]].log_softmax(0)[0]
            (ranking if answer == target else known).append(entropy)
    expected = [torch.stack(ranking).mean(), torch.stack(known).mean()]
    outputs = built.search_batch(batch)
    found = [built.path_ranking_loss(batch, outputs), built.known_answers_loss(batch, outputs)]
    torch.testing.assert_close(found, expected)
    slopes = (torch.autograd.grad(sum(x), [*network.parameters()]) for x in (found, expected))
    torch.testing.assert_close(*slopes)


@torch.no_grad()
def test_a_sample_of_the_unreached_entities_estimates_the_full_softmax(monkeypatch):
    built, batch = model(layers=1), queries([(5, 0, 2)])
    whole = built.search_batch(batch).rivals.exp()
    monkeypatch.setattr(loss, "_FULL_SOFTMAX", 0)
    monkeypatch.setattr(loss, "_SAMPLE", 8)
    sums = torch.cat([built.search_batch(batch).rivals.exp() for _ in range(100)])
    assert len(sums.unique()) > 1
    assert float(sums.mean()) == pytest.approx(float(whole), abs=4 * float(sums.std()) / 10)


@torch.no_grad()
def test_unseen_names_have_no_edges_and_an_unseen_relation_scores_all_alike():
    built = model()
    scores = built.ranker().scores(
        queries([(ENTITIES + 3, 0, 1), (0, 99, 1), (0, 0, ENTITIES + 1)])
    )
    for row, source in ((0, ENTITIES), (2, 0)):
        torch.testing.assert_close(scores[row], brute_force(built.path_network, FACTS, source, 0))
    assert not scores[1].any()


@torch.no_grad()
def test_both_models_together_give_the_weighted_mean_of_their_scores():
    batch = queries(directed(FACTS))
    both = graphs.model(method="both", paths=SIZES | {"weight": 0.25})
    alone = graphs.model()
    alone.network.load_state_dict(both.network.state_dict())
    expected = 0.75 * alone.ranker().scores(batch) + 0.25 * both.ranker().paths.scores(batch)
    torch.testing.assert_close(both.ranker().scores(batch), expected)


@settings(max_examples=15)
@given(graphs.facts, asked)
def test_each_path_is_a_chain_of_real_facts_from_the_source_to_its_answer(triples, query):
    source, relation = f"e{query[0]}", f"r{query[1] // 2}"
    line = ("?", relation, source) if query[1] % 2 else (source, relation, "?")
    (output,) = graphs.model(triples, method="paths", paths=SIZES, top_evidence=99).predict(line)
    true = [[f"e{h}", f"r{r}", f"e{t}"] for h, r, t in triples]
    near = {source}
    for _ in range(SIZES["layers"]):
        near |= {end for h, _, t in true if {h, t} & near for end in (h, t)}
    for answer in output["answers"]:
        weights = [path["weight"] for path in answer["paths"]]
        assert weights == sorted(weights, reverse=True)
        assert sum(weights) <= 1.0001
        assert bool(weights) == (answer["entity"] in near - {source})
        for path in answer["paths"]:
            visited = [source]
            for head, name, tail in path["triples"]:
                assert [head, name, tail] in true
                assert visited[-1] in (head, tail)
                visited.append(tail if head == visited[-1] else head)
            assert (visited[-1], len(set(visited))) == (answer["entity"], len(visited))


def test_the_slopes_that_tracing_follows_are_autograds():
    network = model().path_network
    layer, relation = network.layers[0], torch.tensor([3])
    states, upstream = torch.randn(2, 5, SIZES["dim"], dtype=torch.float64)
    states.requires_grad_()
    nodes = Nodes(*torch.zeros(2, 5, dtype=torch.long))
    (expected,) = torch.autograd.grad(network.read_out(nodes, states, relation).score.sum(), states)
    torch.testing.assert_close(network.slope(states, relation), expected)
    inner = layer.linear(states)
    scale = (inner.var(1, unbiased=False, keepdim=True) + layer.norm.eps).sqrt().detach()
    update = (inner - inner.mean(1, keepdim=True)) / scale * layer.norm.weight + layer.norm.bias
    (expected,) = torch.autograd.grad(update.relu(), states, upstream)
    torch.testing.assert_close(layer.pull_back(upstream, states), expected)
