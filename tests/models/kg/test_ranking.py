from statistics import mean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.kg.batching import RankingBatches
from leyden.errors import LeydenError
from leyden.models.kg.metrics import RankMetrics, filtered_ranks
from tests.models.kg import graphs
from tests.models.kg.graphs import ENTITIES, FACTS, RELATIONS, directed, queries

# Entities 7 and 8 and relation 3 are unseen in training.
HELD_OUT = [(0, 0, 3), (2, 1, 4), (7, 0, 1), (0, 0, 8), (7, 1, 8), (1, 3, 2), (4, 2, 4)]
OTHERS = [(0, 0, 5), (0, 0, 7), (5, 1, 4)]


def brute_force(scores, query, true, among):
    """Sort the candidates twice, with the target first and last among its equals."""
    source, relation, target = query
    wrong = [each for each in among if (source, relation, each) not in true]
    orders = (sorted(x, key=lambda e: -scores[e]) for x in ([target, *wrong], [*wrong, target]))
    return mean(order.index(target) + 1 for order in orders)


def batches(held_out, *others, entities=ENTITIES, size=4):
    parts = [torch.tensor(part, dtype=torch.int32) for part in (held_out, *others)]
    return RankingBatches(parts[0], parts, entities, size, "")


def rows_of(batch):
    return list(map(tuple, torch.stack(batch[:3], 1).tolist()))


@given(graphs.facts, graphs.facts, st.integers(1, ENTITIES), st.integers(0, 999))
def test_ranks_equal_brute_force_with_ties_and_unscored_entities(held_out, others, scored, seed):
    random, true = torch.Generator().manual_seed(seed), directed(held_out + others)
    for batch in batches(held_out, others):
        scores = torch.randint(-1, 2, (len(batch.source), scored), generator=random).float()
        padded = [row + [-9] * (ENTITIES - scored) for row in scores.tolist()]
        pairs = zip(padded, rows_of(batch), strict=True)
        expected = [brute_force(row, query, true, range(ENTITIES)) for row, query in pairs]
        assert filtered_ranks(scores, *batch[2:6]).tolist() == expected


@pytest.mark.parametrize("sample", [None, [1, 3, 6]])
@pytest.mark.parametrize("max_scores", [1, 20, 10**6])
@pytest.mark.parametrize("encoder", ["edges", "both_ends"])
def test_a_model_ranks_as_brute_force_does_in_chunks_of_any_size(encoder, max_scores, sample):
    ranker = graphs.model(encoder=encoder, max_scores=max_scores).requires_grad_(False).ranker()
    true = directed(FACTS + HELD_OUT + OTHERS)
    for batch in batches(HELD_OUT, FACTS, OTHERS, entities=9):
        expected = [
            brute_force([*ranker.scores(queries([x]))[0], -1e9, -1e9], x, true, sample or range(9))
            for x in rows_of(batch)
        ]
        assert ranker.ranks(batch, sample and torch.tensor(sample)).tolist() == expected


@pytest.mark.parametrize("entities", [2, 9, 40_943])
def test_a_constant_scorer_gets_two_over_n_plus_one(entities):
    metrics = RankMetrics(["r"])
    for batch in batches([(0, 0, 1)], entities=entities):
        metrics.update(filtered_ranks(torch.ones(2, entities), *batch[2:6]), batch.relation)
    assert float(metrics.compute()["mrr"]) == pytest.approx(2 / (entities + 1), rel=1e-5)


def test_means_by_direction_and_relation_worked_by_hand():
    metrics = RankMetrics(["a", "b", "unasked"], per_relation=True)
    metrics.update(torch.tensor([1, 4.0]).double(), torch.tensor([0, 1]))
    metrics.update(torch.tensor([2.5, 20]).double(), torch.tensor([2, 7]))
    scores = {name: float(score) for name, score in metrics.compute().items()}
    expected = {
        "mrr": (1 + 0.25 + 0.4 + 0.05) / 4,
        "mean_rank": 27.5 / 4,
        "hits@1": 0.25,
        "hits@3": 0.5,
        "hits@10": 0.75,
        "mrr/tail": 0.7,
        "mrr/head": 0.15,
        "mrr/relation/a": 0.625,
        "mean_rank/relation/b": 2.5,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert "mrr/relation/unasked" not in scores


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_scores_that_are_not_finite_are_refused(value):
    (batch,) = batches([(0, 0, 1)])
    with pytest.raises(LeydenError, match="not finite"):
        filtered_ranks(torch.zeros(2, ENTITIES).index_fill(1, torch.tensor(4), value), *batch[2:6])


@pytest.mark.filterwarnings("ignore")
def test_metrics_equal_pykeens_evaluator_on_the_same_scores(monkeypatch, tmp_path):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import FixedModel
    from pykeen.triples import KGInfo

    entities, random = 60, torch.Generator().manual_seed(0)
    every = torch.randint(25, (entities, 2 * RELATIONS, entities), generator=random).float()
    chosen = (torch.rand(entities, RELATIONS, entities, generator=random) < 0.1).nonzero()
    test, val, train = (chosen[start::3] for start in range(3))

    class Table(FixedModel):
        def score_t(self, hr_batch, **_):
            return every[hr_batch[:, 0], 2 * hr_batch[:, 1]]

        def score_h(self, rt_batch, **_):
            return every[rt_batch[:, 1], 2 * rt_batch[:, 0] + 1]

    table = Table(triples_factory=KGInfo(entities, RELATIONS, create_inverse_triples=False))
    theirs = RankBasedEvaluator().evaluate(
        table, test, additional_filter_triples=[train, val], batch_size=64, use_tqdm=False
    )
    metrics = RankMetrics(["a", "b", "c"])
    for batch in batches(test.tolist(), train.tolist(), val.tolist(), entities=entities, size=50):
        scores = every[batch.source, batch.relation]
        metrics.update(filtered_ranks(scores, *batch[2:6]), batch.relation)
    ours = metrics.compute()
    assert len(ours) == 15
    for name, score in ours.items():
        metric, _, side = name.partition("/")
        expected = theirs.get_metric(f"{side or 'both'}.realistic.{metric}")
        assert float(score) == pytest.approx(expected, rel=1e-6)
