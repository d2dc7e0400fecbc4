"""A subclass swaps the network, or adds a loss term, in one place."""

import pytest
import torch
from torch import nn

from leyden.models.nmt import Translator
from leyden.models.nmt.loss import masked_mean
from leyden.models.nmt.transformer import Transformer
from tests.models.nmt.workbench import fit, make, moved, weights


class Adapted(Transformer):
    def __init__(self, config):
        super().__init__(config)
        self.adapter = nn.Linear(config.dim, config.dim)

    def encode(self, source, lang, mixture=None):
        encoded = super().encode(source, lang, mixture)
        return encoded._replace(states=self.adapter(encoded.states))


class WithAdapter(Translator):
    def build_network(self):
        return Adapted(self.network_config)


class WithProbe(Translator):
    def __init__(self, vocabs, lambda_probe=1.0, **kwargs):
        super().__init__(vocabs, **kwargs)
        self.probe = nn.Linear(self.network.feature_dim, 1)
        self.add_loss(self.probe_loss, lambda_probe)

    def probe_loss(self, batch, outputs):
        states, mask = outputs.features
        return masked_mean(self.probe(states)[..., 0], mask)


def test_a_swapped_network_is_trained_and_generates():
    model, data = make({"back_translation": "en-fr-en"}, kind=WithAdapter)
    before = weights(model)
    fit(model, data)
    assert "network.adapter.weight" in moved(model, before)
    copied = model.generator.state()["weights"]["adapter.weight"]
    assert torch.equal(copied, before["network.adapter.weight"])


@pytest.mark.parametrize(("weight", "updates"), [(1, 2), (0, 0)])
def test_an_added_term_joins_each_update_that_has_weight_and_trains_its_own_layer(weight, updates):
    settings = {"optimizer": "sgd", "lr": 0.1, "lambda_probe": 0.25, "lambda_denoising": weight}
    model, data = make({"denoising": "all"}, kind=WithProbe, **settings)
    before = model.probe.bias.item()
    [step] = fit(model, data).steps
    # The gradient of a mean with respect to the bias is 1.
    assert model.probe.bias.item() == pytest.approx(before - updates * 0.1 * 0.25, abs=1e-6)
    assert ("probe" in step["losses"]) == bool(weight)
