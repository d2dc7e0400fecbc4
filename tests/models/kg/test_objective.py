from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

from leyden.models.kg.negatives import Negatives
from leyden.optim.spec import OptimizerSpec
from leyden.training.trainer import Trainer
from tests.models.kg import graphs
from tests.models.kg.graphs import ENTITIES, FACTS, directed, queries

EDGES = directed(FACTS)
BATCH = queries(EDGES)
MODELS = [{}, {"scoring": "rotate"}, {"encoder": "both_ends", "scoring": "complex"}]


def terms(model, negatives=Negatives("all")):
    model.negatives = negatives
    outputs = model.score_batch(BATCH)
    names = ("ranking", "n3", "relation_prediction")
    return {name: getattr(model, f"{name}_loss")(BATCH, outputs) for name in names}


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_the_full_softmax_is_cross_entropy_over_the_ranked_scores(settings):
    model = graphs.model(**settings)
    expected = F.cross_entropy(model.ranker().scores(BATCH), BATCH.target)
    for negatives in (Negatives("all"), Negatives("shared", ENTITIES)):
        torch.testing.assert_close(terms(model, negatives)["ranking"], expected)


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_own_negatives_leave_out_the_querys_other_answers(settings):
    model = graphs.model(**settings)
    others = [[e != t and (s, r, e) in EDGES for e in range(ENTITIES)] for s, r, t in EDGES]
    scores = model.ranker().scores(BATCH).masked_fill(torch.tensor(others), -torch.inf)
    expected = F.cross_entropy(scores, BATCH.target)
    torch.testing.assert_close(terms(model, Negatives("own", 99))["ranking"], expected)


def test_a_large_shared_sample_estimates_the_full_softmax(monkeypatch):
    model = graphs.model()
    expected = terms(model)["ranking"].item()
    monkeypatch.setattr(Negatives, "are_all", lambda *_: False)
    sampled = terms(model, Negatives(count=50_000))["ranking"].item()
    assert sampled == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("scoring", ["distmult", "complex", "rotate"])
def test_n3_sums_the_cubed_magnitudes(scoring):
    model = graphs.model(encoder="none", graph="inverse", scoring=scoring)
    entities, relations = model.network.entities.weight, model.network.relations.weight
    vectors = [entities[BATCH.source], entities[BATCH.target], relations[BATCH.relation]]
    joined = torch.cat(vectors[:2] if scoring == "rotate" else vectors)
    sizes = joined.abs() if scoring == "distmult" else joined[:, ::2].hypot(joined[:, 1::2])
    torch.testing.assert_close(terms(model)["n3"], sizes.pow(3).sum() / len(EDGES))


def test_relation_prediction_is_cross_entropy_over_the_pairs_relations():
    model = graphs.model(encoder="none", graph="inverse", scoring="complex")
    each = [BATCH._replace(relation=torch.full_like(BATCH.relation, label)) for label in range(6)]
    logits = torch.cat([model.ranker().scores(x).gather(1, BATCH.target[:, None]) for x in each], 1)
    expected = F.cross_entropy(logits, BATCH.relation)
    torch.testing.assert_close(terms(model)["relation_prediction"], expected)


def moved(batches, sparse, per_tensor=False, **options):
    """Return how far plain gradient descent at rate 1 moves each weight."""
    model = graphs.model(
        **{"optimizer": "sgd", "table_optimizer": "sgd", "lr": 1, "table_lr": 1},
        **{"lr_decay": "none", "negatives": {"kind": "own"}, "clip_per_tensor": per_tensor},
    ).train()
    before = [weights.detach().clone() for weights in model.parameters()]
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(
        max_steps=len(batches), precision="64-true", limit_val_batches=0, **quiet, **options
    )
    with mock.patch.object(OptimizerSpec, "takes_sparse_gradients", sparse):
        trainer.fit(model, DataLoader(batches, batch_size=None))
    assert model.network.entities.sparse == sparse
    return [new.detach() - old for new, old in zip(model.parameters(), before, strict=True)]


@pytest.mark.parametrize("algorithm", ["norm", "value"])
def test_sparse_accumulated_gradients_are_clipped_as_dense_whole_ones_are(algorithm):
    clip = {"gradient_clip_val": 0.01, "gradient_clip_algorithm": algorithm}
    parts = [queries(EDGES[:7]), queries(EDGES[7:])]
    ours = moved(parts, sparse=True, accumulate_grad_batches=2, **clip)
    torch.testing.assert_close(ours, moved([BATCH], sparse=False, **clip))
    assert 0 < max(each.abs().max() for each in ours) <= 0.01 + 1e-9


def test_clipping_can_bound_each_tensor_by_itself():
    norms = [x.norm().item() for x in moved([BATCH], True, per_tensor=True, gradient_clip_val=0.01)]
    assert norms == pytest.approx([0.01] * 4, rel=1e-3)
