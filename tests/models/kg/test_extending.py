"""Swapping the scorer, and adding a loss term."""

import copy

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

from leyden import UserError
from leyden.models.kg import LinkPredictor
from leyden.models.kg.scoring import ComplEx, DistMult, RotatE, Scorer
from leyden.training.trainer import Trainer
from tests.models.kg import graphs
from tests.models.kg.graphs import DIM, FACTS, directed, queries

BATCH = queries(directed(FACTS))


class Stretched(Scorer):
    def __init__(self):
        self.stretch = nn.Parameter(torch.ones(DIM))

    def query(self, source, relation):
        return source * relation * self.stretch


class InitialisedFirst(Stretched):
    def __init__(self):
        Scorer.__init__(self)
        super().__init__()


class InitialisedLast(Stretched):
    def __init__(self):
        super().__init__()
        Scorer.__init__(self)


def scoring_by(scorer):
    class Swapped(LinkPredictor):
        def build_network(self):
            network = super().build_network()
            network.scoring = scorer()
            return network

    return Swapped


def fit(model):
    """Take one step, and return the names of the weights that it moves."""
    before = copy.deepcopy(model.state_dict())
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_steps=1, precision="64-true", limit_val_batches=0, **quiet)
    trainer.fit(model.train(), DataLoader([BATCH], batch_size=None))
    return {name for name, x in model.state_dict().items() if not torch.equal(x, before[name])}


@pytest.mark.parametrize("scorer", [Stretched, InitialisedFirst, InitialisedLast])
def test_a_scorer_keeps_its_weights_however_it_is_initialised(scorer):
    assert list(scorer().state_dict()) == list(copy.deepcopy(scorer()).state_dict()) == ["stretch"]


@pytest.mark.parametrize(("name", "scorer"), [("complex", ComplEx), ("rotate", RotatE)])
def test_an_assigned_scorer_is_used_wherever_a_named_one_is(name, scorer):
    """That is, in both tables' reverse relations, the attention, every term and every copy."""

    def outcome(**settings):
        model = graphs.model(graph="reverse", neighbour_tables=True, **settings)
        model.network = model.network_with(model.network.state_dict())
        outputs = model.score_batch(BATCH)
        terms = (model.ranking_loss, model.n3_loss, model.relation_prediction_loss)
        return model.ranker().scores(BATCH), [term(BATCH, outputs) for term in terms]

    assigned = outcome(scoring="distmult", kind=scoring_by(scorer))
    torch.testing.assert_close(assigned, outcome(scoring=name), rtol=0, atol=0)


@pytest.mark.parametrize("scorer", [DistMult, ComplEx, RotatE])
def test_the_general_way_of_scoring_relations_agrees_with_the_fast_ones(scorer):
    source, target, relations = torch.randn(3, 5, DIM, dtype=torch.float64)
    general = Scorer.relations_between(scorer(), source, target, relations[:4])
    torch.testing.assert_close(general, scorer().relations_between(source, target, relations[:4]))


def test_a_scorer_that_cannot_reverse_a_relation_says_what_to_do():
    model = graphs.model(graph="reverse", kind=scoring_by(Stretched))
    with pytest.raises(UserError, match="graph inverse"):
        model.score_batch(BATCH)


def test_a_scorers_weights_are_trained_with_no_encoder_beside_them():
    model = graphs.model(encoder="none", graph="inverse", kind=scoring_by(Stretched))
    assert "network.scoring.stretch" in fit(model)


@pytest.mark.parametrize("weight", [0, 0.5])
def test_an_added_term_trains_weights_of_its_own(weight):
    class WithProbe(LinkPredictor):
        def __init__(self, vocabs, **kwargs):
            super().__init__(vocabs, **kwargs)
            self.probe = nn.Linear(DIM, DIM)
            self.add_loss(self.probe_loss, weight)

        def probe_loss(self, batch, outputs):
            return (self.probe(outputs.source) - outputs.target).square().mean()

    assert ("probe.weight" in fit(graphs.model(kind=WithProbe))) == bool(weight)
