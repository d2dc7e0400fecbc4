"""Relation-wise frequency, and the verdict that rests on it."""

import json
import random
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from leyden.datamodules.kg.batching import RankingBatches
from leyden.models.kg.baseline import Lead, RelationFrequency
from leyden.models.kg.graph import Graph
from tests import harness
from tests.harness import run
from tests.models.kg import graphs
from tests.models.kg.graphs import ENTITIES, RELATIONS, directed

# With two entities and a relation that training lacks.
ENDS = st.integers(0, ENTITIES + 1)
HELD_OUT = st.lists(st.tuples(ENDS, st.integers(0, RELATIONS), ENDS), min_size=1, unique=True)


def one_batch(test, *others, entities=ENTITIES + 2):
    parts = [torch.tensor(part) for part in (test, *others)]
    return RankingBatches(parts[0], parts, entities, 10_000, "")[0]


@given(graphs.facts, HELD_OUT, st.sampled_from([None, [1, 2, 5]]))
def test_ranks_equal_brute_force(train, test, sample):
    batch, true = one_batch(test, train), set(directed(train + test))
    counts = Counter(edge[1:] for edge in directed(train))
    expected = []
    for source, relation, target in torch.stack(batch[:3], 1).tolist():
        score = [counts[relation, x] for x in range(ENTITIES)] + [-1, -1]
        wrong = [score[x] for x in sample or range(9) if (source, relation, x) not in true]
        expected.append([sum(x > score[target] for x in wrong), wrong.count(score[target])])
    graph = Graph(torch.tensor(train).int(), ENTITIES, RELATIONS)
    found = RelationFrequency(graph, sample and torch.tensor(sample)).rivals(batch)
    assert torch.stack(found, 1).tolist() == expected


def test_the_lead_credits_ties_and_counts_a_pair_of_entities_once():
    batch, lead = (
        one_batch([(0, 0, 1), (1, 0, 0), (2, 0, 3), (3, 1, 2), (4, 0, 5), (4, 1, 5)]),
        Lead(),
    )
    by_pair = torch.tensor([1.0, 4, 2]).double()
    ones = torch.ones_like(batch.source)
    lead.add(batch, by_pair[batch.source // 2], ones, 2 * ones)
    (found,) = lead.comparisons("mrr")
    assert found.baseline == pytest.approx((1 / 2 + 1 / 3 + 1 / 4) / 3)
    assert found.score == pytest.approx((1 + 1 / 4 + 1 / 2) / 3)
    assert found.standard_error == pytest.approx(stats.sem(1 / by_pair.numpy()))


def test_a_model_that_has_learnt_beats_it(completer):
    summary = harness.summary(completer.parents[1])
    scores = summary["best"]["scores"]
    assert summary["verdict"] == "ok"
    assert 0 < scores["val/baseline/mrr"] < scores["val/mrr"]


@pytest.mark.slow
def test_a_random_graph_stored_both_ways_scores_at_chance_and_fails():
    pairs = random.Random(0).sample(list(combinations(range(200), 2)), 1000)
    Path("graph.tsv").write_text("".join(f"n{a}\tr\tn{b}\nn{b}\tr\tn{a}\n" for a, b in pairs))
    fit = ["fit", "--config=kg/auto.yaml", "--data.root=graph.tsv", "--trainer.max_steps=300"]
    run(*fit, "--run_dir=run").succeeded()
    assert harness.summary("run")["verdict"] == "failed"
    run("test", "--ckpt_path=run/checkpoints/best.ckpt", "--output=s.json").succeeded()
    chance = sum(1 / rank for rank in range(1, 191)) / 190
    assert json.loads(Path("s.json").read_text())["test/mrr"] < 2 * chance
